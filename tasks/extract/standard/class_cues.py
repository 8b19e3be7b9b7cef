"""The wording that tells a verdict from a passing use of a class's name.

Names such as "malicious" or "high" are ordinary words, which reasons are full of. Like those in
`cues`, these patterns see a bounded piece of one sentence, in lower case and without markup.
"""

import re

from secgauge.tasks.extract.patterns import lazy

_WORDS = r"(?: (?!but\b|so\b|and\b|however\b|because\b|since\b)[\w'-]+)"
_NOT = r"(?:\bnot|n't|\bcannot|\bnever)"
_COPULA = (
    r"(?:is|'s|was|are|remains|(?:appears?|seems?|looks?)(?: \w+ly)?(?: to be| like)?|represents?"
    r"|constitutes?|(?:qualifies|counts|reads) as|(?:would|should|must|has to)(?: \w+ly)? be"
    r"|is (?:\w+ )?likely to be|(?:is|should be) considered)"
)
_VERDICT = (
    r"(?:verdict|classification|class|label|category|disposition|determination|decision|triage"
    r"|assessment|judge?ment|outcome|overall|rating|prediction|conclusion|call|tl;?dr|bottom line"
    r"|einstufung|klassifi\w+|urteil|ergebnis|klasse|kategorie|classe|cat[ée]gor\w+|cla[sz]\w+ción"
    r"|classifica\w+|clase|veredi\w+|résultat|resultado|вердикт|класс\w*|категория|итог|вывод)"
)
_VERDICT_UNSPACED = r"(?:分类|类别|判定|标签|类型|分類|結論|分류|판정)(?:结果)?"
_FIELD = r"(?:severity|priority|status|type|risk|level|action|recommendation|urgency|sentiment)"
_ASSIGNS = (
    r"(?:classif(?:y|ying|ied)|(?:label+|mark|flag+|treat|call|assess|deem|tag+|class)(?:ed|ing)?"
    r"|(?:categori[sz]|rat|clos|judg|triag|escalat|scor|resolv|grad)(?:e|ed|ing)|consider)"
)

# Before the class.

FILLER = lazy(
    r"(?:\b(?:an?|the|\w+ly|very|most|more|quite|just|still|also|therefore|thus|then|indeed|almost"
    r"|in fact|classic|clear|typical|confirmed|textbook|obvious|simple|real|genuine|actual|probable"
    r"|targeted|(?:case|example|instance|form|type) of|spear|class|category|credential|either)\b"
    r"|[ ,'✓✔✅❌⚠🚨\ufe0f]|(?<=\w)-)*$"
)
LABEL = lazy(
    rf"(?:\b{_VERDICT}(?: (?:for|of) [\w ]{{1,30}}| \w+)?|{_VERDICT_UNSPACED}) ?(?:[:=>—|-]+|→)$"
    rf"|^(?:\w+ )?{_VERDICT}$|{_VERDICT_UNSPACED}[为是は]$"
)
STATED = lazy(
    rf"\b(?:{_VERDICT}|guess|fit|bet)(?: (?:for|of) [\w ]{{1,30}}| here)? {_COPULA}:?$"
    rf"|\b(?:i|we)(?:'d|'ll|'m| would| will| am| recommend| suggest)*(?: \w+ly| still| therefore)?"
    rf" {_ASSIGNS}{_WORDS}{{0,4}}:?$"
    rf"|\b(?:should|can|must|would|is|best)(?: \w+ly| therefore| best)?(?: be)? {_ASSIGNS}"
    rf"{_WORDS}{{0,2}} as:?$|^(?:\w+, )?{_ASSIGNS}{_WORDS}{{0,3}} as$"
    r"|\b(?:belongs?|falls?|fits?) (?:to|in|into|under)$|(?:判定|分类|归类|判断)为$"
    rf"|\b(?:i|we) (?:believe|find|take|judge){_WORDS}{{1,3}} to be$"
)
FIELD = lazy(rf"\b{_FIELD}(?: \w+)?(?: ?[:=|]| {_COPULA})$|^(?:\w+ )?{_FIELD}$")
TAG = lazy(rf"<(?:\w+_)?(?:{_VERDICT}|{_FIELD}|result)>\s*$")
JSON_KEY = lazy(r"[\"'](?P<key>[^\"'\n]{1,40})[\"'] ?:\s*(?:\[\s*)?[\"']?$")
VERDICT_KEY = lazy(rf"answer|result|final|{_VERDICT}|{_VERDICT_UNSPACED}")
FIELD_KEY = lazy(_FIELD)
OTHER_KEY = lazy(
    r"confiden|likelihood|certainty|probability|altern|second|runner|other|reject|ruled|exclud"
    r"|origina|previous|prior(?!ity)|initial|current|vendor|options|choices|classes|labels"
    r"|categories|candidates|possible|consider|allowed|enum"
)
OTHER_FIELD = lazy(
    r"\b(?:confidence|likelihood|certainty|probability)(?: level| score)?(?: ?[:=|]| is)?$"
    r"|\b(?:alternative|second|runner-up|original|previous|initial|current|vendor|rejected)"
    r"(?: \w+){0,2} ?[:=|]$"
)
LISTED = lazy(
    r"\b(?:classes|categories|labels|options|choices|one of(?: the following| these)?"
    r"|(?:choose|pick|select) from|whether[^,;]*|classify the following[^,;]*)(?: are| were)? ?:?$"
)
OF_THE_ITEM = lazy(
    r"(?:^|[,;:—-] ?|\b(?:so|but|and|that|therefore|thus|hence|think|believe|say|conclude|however"
    r"|suggests?|indicates?|means|doubt|confident|sure) )(?:this|it|that|(?:this|that)"
    r" (?!activity|behavio)\w+(?: \w+)?|(?:the|your)(?: \w+){0,2} (?:alert|e-?mail|message|mail"
    r"|finding|case|ticket|item|sample|text|detection|incident|report|input))"
    rf"(?: above| in question)?(?: \w+ly| therefore)? ?{_COPULA}:?$"
    r"|\bmak(?:es?|ing) (?:it|this)(?: \w+)?$"
    r"|(?:^|[, ])(?:это|c'est|il s'agit d'une?|(?:das|dies|es) ist(?: eine?)?|(?:es|é) u[nm]a?)$"
    r"|(?:该|此|这)[^,]{0,8}(?:是|为|属于)$"
)
OF_THE_EVENT = lazy(
    r"\b(?:activity|behaviou?r|traffic|file|script|command|event|request|url|login|action|code"
    rf"|execution|connection|content)s?(?: \w+)? {_COPULA}$"
    r"|\b(?:indicat(?:es?|ing|ive of)|suggest(?:s|ing)?|consistent with|confirms?|supports?"
    r"|(?:typical|characteristic|hallmarks|signs) of)$"
)
OF_A_PART = lazy(rf"(?:\b|(?=')){_COPULA}$|\b(?:could|might|may|can) be$|\bas$|[是为]$")
CONTAINS = lazy(r"\b(?:contains?|has|shows?|exhibits?|describes?|detected|found|involves?)$")
ADVISED = lazy(r"\b(?:i|we|you)(?:'d|'ll| would| will| should)$|\b(?:should|must)(?: be)?$")
IMPRESSION = lazy(r"\b(?:appears?|seems?|looks?|could|might|may)\b[\w ]{0,12}$")
POSSIBLE = lazy(
    r"\b(?:(?:could|might|may)(?: also| well| equally)* be|possibly|maybe|perhaps)(?: an?)?$"
)
CONCEDED = lazy(r"\b(?:although|though|while|even if|despite)\b[^,;]*$|(?:虽然|尽管)[^,]*$")
AS_A_REASON = lazy(r"\b(?:because|since|as|given that) (?:it|this|that|the \w+)\b[^,;]{0,30}$")
OPENS = lazy(r"(?:yes|no|so|overall|definitely|answer:)?[,:!—-]?")
BY_ANOTHER = lazy(
    r"\b(?!i\b|we\b|is\b|be\b|best\b|ve\b|have\b)\w+ (?:flagged|marked|reported|labell?ed"
    rf"|classified|detected|rated|tagged|identified|closed){_WORDS}{{0,4}} as$"
)
DISGUISED = lazy(
    r"\b(?:pretend\w*|claim(?:s|ing)|pos(?:es?|ing) as|disguis\w+|masquerad\w+|impersonat\w+"
    r"|imitat\w+|mimic\w*|spoof(?:s|ing)|mistaken for|(?:designed|made|makes?|meant|crafted|tr(?:y"
    rf"|ies|ying)|attempt\w*){_WORDS}{{0,3}} (?:look|appear|seem)){_WORDS}{{0,3}}$"
)
UNSURE = lazy(
    rf"(?:{_NOT}|\b(?:unable|hard|difficult|impossible) to)(?: \w+ly| be| yet)* (?:rule out|exclude"
    rf"|dismiss|confirm|tell|determine|sure|certain|clear|necessarily|always|know|verify|prove)"
    rf"{_WORDS}{{0,8}}$|(?:can't|cannot|\b(?:hard|difficult) to) say{_WORDS}{{0,8}}$"
    rf"|\b(?:unclear|unsure|uncertain|before (?:i|we) can|(?:decide|check|see|ask|tell) if)"
    rf"{_WORDS}{{0,6}}$|(?:不能|无法)(?:排除|确定|判断)[^,]{{0,8}}$"
)
UNDER_A_NEGATION = lazy(
    rf"{_NOT}(?! only| just| hesitate)(?: (?!(?:is|are|which|that|but|so|and|because|since|as"
    r"|\w+ing|indicates|suggests|means|makes)\b)[\w'-]+){1,5}$"
)
"""A negation in the same clause, which may not be of the class, but makes it no verdict."""
CHANCE = lazy(r"\b(?:likelihood|chances?|probability|risk|odds) (?:of|that)[\w ]{0,20}$")
OTHER_CASE = lazy(r"\bin (?:which|that) case\b|\b(?:even|only|except) (?:if|when)\b[^,]*$")
TORN = lazy(r"\b(?:torn|undecided|split|toss-up|somewhere|borderline|decide|choose) between$")
DENIED = lazy(
    r"(?:\b(?:no|none|without|nothing|hardly|far from|free (?:of|from)|(?:lack|absence) of|lacks"
    r"|neither)(?: (?:any|\w+ly|obvious|clear|other|further|known|strong|real|such|of|the|typical"
    r"|usual)){0,3}"
    r"(?: (?:here|in \w+ \w+|about \w+(?: \w+)?))?(?: (?:to|that|which))?"
    r"(?: (?:signs?|evidence|indicat\w+|hallmarks?|traces?|reason|need|characteristics|suggests?"
    rf"|points?|looks|is|appears|seems){_WORDS}{{0,6}})?"
    rf"|{_NOT}(?: \w+ly| be)* (?:think|believe|see|find|consider|appear|seem|look|qualify|indicate"
    r"|suggest|show|contain|constitute|warrant|call|classify|label|flag|mark|treat|exhibit"
    r"|represent|resemble|need|indicative|typical|have any|have the|bear|meet|match|count|regard"
    rf"|treated|seen|considered|{_ASSIGNS}){_WORDS}{{0,6}}"
    rf"|\b(?:unlikely|(?<!no )(?<!a )(?<!little )doubt){_WORDS}{{0,5}}"
    rf"|\b(?:nothing|little){_WORDS}{{0,6}} (?:indicat|suggest|point|look)\w*{_WORDS}{{0,3}}"
    r"|\b(?:than|instead of) (?:anything|something|being|as)|未发现|没有|无|不像)$"
)

# After the class.

_NOUNS = r"(?:[ -]?(?!is\b|are\b|was\b|and\b|but\b|that\b|which\b|because\b)[a-z]+){0,2} ?"
IS_SUBJECT = lazy(
    rf"{_NOUNS}\b(?:is|are|was|were|would|never|often|usually|typically|do|does|can|could|may|will"
    r"|have|has|rarely|tend|don't|use)\b(?! (?:\w+ly )?(?:detected|confirmed|found|observed))"
)
DEFINED = lazy(
    r"(?:would(?! be (?:the|my|correct|right))|usually|typically|often|means|requires|refers|occurs"
    r"|involves|implies|is (?:when|one|an?(?! (?:better|good|safe|fair))))\b"
)
STILL_POSSIBLE = lazy(
    rf"{_NOUNS}\b(?:can(?:not|'t)|(?:has|is|should)(?: not|n't))(?: \w+ly| be| been| yet)*"
    r" (?:ruled out|excluded|dismissed)| ?or not\b"
)
RULED_OUT = lazy(
    rf"{_NOUNS}\b(?:is|are|was|were|seems|can be)(?: \w+ly| very)? (?:unlikely|improbable|absent"
    r"|ruled out|not (?:\w+ly )?(?:observed|found|present|detected|likely|evident|indicated|seen))"
    rf"|{_NOUNS}[,;]? ?(?:at first\w*(?: \w+)?, )?(?:but|however,?|yet) (?:it|this)"
    r"(?: \w+ly)?(?:'s not| is not| isn't)(?: one)?(?:$|[,;:])"
    r"|\w{0,4}(?:では(?:ありません|ない)|じゃない|[이가] ?아[닙니])"
)
IS_SLIGHT = lazy(
    rf"{_NOUNS}(?:is|are|seems|:)(?: \w+ly| very| quite)? (?:low|small|minimal|negligible)"
)
OF_THIS = lazy(r"(?:activity|behaviou?r|traffic|attempt|e-?mail|message|alert|attack|event)\b")
TURNS = lazy(r"[^;]{0,40}?\b(?:but|however|yet)\b|[^,]{0,8},(?:但|不过)")
REPLY = lazy(
    r"[\"'*_ ]{0,4}[:=?|—-][ *\"']{0,4}(?:(?P<yes>true|yes|likely)|false|no|none|unlikely"
    r"|ruled out)(?=[*\"']{0,3} ?(?:[.,;:}(|—-]|\r?$))",
    re.IGNORECASE,
)
SHARE = lazy(r"[\"'*]{0,3}(?: ?[:=|] ?| \()(?P<share>[01]?\.\d{1,20}|\d{1,3}(?:\.\d{1,9})?(?= ?%))")
OF_CONFIDENCE = lazy(r"[ -]?(?:confidence|likelihood|probability|certainty)\b")
ENDS_A_VALUE = lazy(r"\.?(?:[\"']|\s*[,}\]]|\s*$)")
ENDS_A_CLAUSE = lazy(r"$|[,;:(—-]|(?:because|since|as|given|due|based|it|this)\b")

# Between two classes, and in the whole text.

ALTERNATIVE = lazy(
    r"[*_\"'`]{0,3}(?: [a-z]+)?,?[ -](?:or|nor|to|vs\.?|versus|ou|oder|o|или)[ -]"
    r"(?:(?:possibly|maybe|perhaps|just|even|else|as|an?|(?:it )?(?:could|might|may) be) ){0,3}"
    r"[*_\"'`]{0,3}",
    re.IGNORECASE,
)
NEW_VIEW = lazy(r"\b(?:but|however|yet|actually|instead|ultimately|final\w*|overall|all)\b|但")
ANSWER_LINE = lazy(
    r"^[ *_#]{0,6}(?:final )?(?:answer|verdict|classification|label|class)[*_]{0,2} ?:[ *_\"]{0,6}"
    r"(?!yes\b|no\b)\w[^\n]{0,30}$",
    re.IGNORECASE | re.MULTILINE,
)
