"""The wording, in English and Chinese, that tells an answer from a passing mention.

Patterns under "before" and "after" see a bounded piece of one sentence, in lower case and without
markup, so their cost does not grow with the response.
"""

import re

from secgauge.tasks.extract.patterns import lazy

_ADVERBS = (
    r"(?:(?:most |very |highly |more )?(?:likely|probably)|clearly|definitely|actually|therefore"
    r"|thus|indeed|still|then|really|certainly|almost|simply|obviously|in fact|instead|best|now)"
)
_IS = (
    rf"(?:{_ADVERBS} )?(?:is|are|'s|remains|becomes|(?:would|should|must|will|has to|seems to"
    rf"|appears to|is likely to)(?: {_ADVERBS})? be)"
)
_IS_CHINESE = r"(?:应该|应当|应|就|只能|最可能|很可能)?(?:是|为|选择?|有|包括)"
_BEST = (
    r"(?:correct|right|best|better|closest|closer|final|primary|main|strongest|likeliest|likely"
    r"|appropriate|proper|only|root|corrected|revised|updated|recommended|(?:most|more) \w+)"
)

# Before the candidate.

FILLER = lazy(
    rf"(?:\b(?:options?|choices?|letters?|number|the|an?|both|only|just|as follows|that of|about"
    rf"|approximately|around|mitre|att&ck|technique|{_ADVERBS}|russian|chinese|iranian"
    r"|north korean|(?:group|actor) known as)\b|选项|[ ,✓✔✅❌])*$"
)
LABEL = lazy(
    r"(?:\b(?:answers?|ans|final|verdict|prediction|conclusion|selection|solution|choice|result"
    r"|output|response|correction|answer (?:key|letter)|respuesta|réponse|antwort"
    r"|resposta|risposta|ответ"
    rf"|{_BEST} (?:options?|choices|letters?|ones?|statements?)|selected(?: options?)?"
    r"|final [\w. ]{1,30}|base score|^correct|^option)"
    r"|答案|答|结论|正确选项|选择|判断|结果|更正|正解|答え|정답|답변?)"
    r" ?(?:[:=>—-]+|→)$|^(?:\w+ )?answers?$|答案$"
)
LABEL_ENDINGS = (*":=>—-→", "answer", "answers", "答案")
"""The endings of every answer label, which are far quicker to test than its pattern."""
EXPLANATION_LABEL = lazy(r"\b(?:long|detailed|why [\w ]{1,20}) answer ?[:—-]+$")
CORRECTION_LABEL = lazy(r"(?:\bcorrection|更正) ?[:—-]+$")
STATED = lazy(
    rf"(?:\banswers?|\b{_BEST} (?:options?|choices?|letters?|response|statements?)"
    r"|\bmy (?:choice|pick|selection|guess)|\bbase score)"
    rf"(?: (?:here|(?:to|for|in|from|among|of|based on) [^,:]{{1,60}}))?,? ?{_IS} ?[:-]?$"
    rf"|(?:答案|正确的?选项|正确的|最佳选项){_IS_CHINESE}:?$"
    r"|(?:故|应|应该|因此|所以|本题|此题|我|改)选择?:?$"
    r"|\bchang(?:e|ing) (?:my answer|it|that) to$|(?:正解|答え|[回解]答)は、?$|답변?은$"
    r"|\b(?:respuesta|réponse|antwort|resposta|risposta)(?: \w+)? (?:es|est|ist|lautet|é|è)(?: la)?"
    r"(?: letra| opción)?:?$|(?:الإجابة|الجواب)(?: \w+)? ه[يو]:?$"
)
FAVOURED = lazy(
    rf"\b(?:{_BEST}|my)\b[^;]{{0,110}}?(?:\b{_IS}|\b(?:could|might) be|:) ?:?$"
    rf"|(?:^|\b)(?:this|it|that|this one) ?(?:{_IS}|was|looks like|sounds like|describes|indicates)"
    r"(?: an? (?:\w+ )?(?:case|instance|example) of)?:?$"
    r"|\b(?:i|we)(?:'d|'ll|'m| would| will| am)?(?: \w+ly| still| therefore)? (?:choose|chose|pick"
    r"|select|say|guess|answer|return|(?:stay|stick) with|go for|lean towards?|vote for|assign|use"
    r"|(?:recommend|suggest)(?: \w+ing)?|settle on|meant?|think|believe"
    r"|(?:rate|score) (?:it|this)(?: as| at)?):?$"
    r"|\b(?:leaves|leaving|left with|make that|going with|go with|should be|should have said)(?: us"
    r"(?: with)?)?:?$|\bhad to (?:pick|choose|guess)(?: one)?$"
    r"|\b(?:map(?:s|ped)?|corresponds?|points?|attribut\w+)(?: [\w ]{1,60})? to(?:wards?)?"
    r"(?: [\w -]{0,60}(?:group|actor))?:?$|\b(?:unique|exclusive) to$"
    r"|\b(?:classified|categori[sz]ed|described|mapped) (?:as|under|by):?$|\bfalls under$"
    r"|\b(?:classify|categori[sz]e) (?:it|this)(?: \w+)? (?:as|under)$"
    r"|\broot cause(?: here)? is [\w -]{1,50}$"
    r"|\b(?:work of|(?:carried out|conducted|perpetrated|orchestrated) by|involvement of)$"
    r"|\b(?:cwe|weakness|vector|string|techniques?|mitigations?|actor|attribution|mapping|ids?"
    r"|identifier|group|gang|operator|score|culprit|statement|claim|assertion)(?: (?:for|behind"
    rf"|responsible|as a whole|itself|above)[^,:]{{0,60}})?"
    rf"(?: {_IS} ?:?| ?[:=]| of)$|\bbase score\b.*[=≈]$"
    r"|^(?:so|therefore|thus|hence|overall|(?:in |final )?(?:conclusion|summary|short|verdict)):?$"
    r"|(?:归类为|归为|属于|对应的?是?|映射[到为]|应该?[是为]|归因于|判断为|得分[是为]?|评分[是为]?"
    r"|向量[是为]?|我(?:认为|觉得)[是为]"
    r"|最[^,]{1,16}[是为]|(?:说法|陈述|表述|描述)是?|(?:因此|所以)[是为]|选):?$"
)
RUNNER_UP = lazy(
    rf"\b(?:(?:second|2nd|third|next)[- ](?:best|closest|likeliest|most \w+)|my second|runner-up"
    rf"|fallback)(?: \w+){{0,2}}(?: ?:| {_IS}:?)$"
)
RANKED_LAST = lazy(rf"(?<!at )\b(?:least \w+|worst|weakest)(?: \w+){{0,2}}(?: ?:| {_IS}:?)$")
RESEMBLES = lazy(r"\b(?:(?:consistent|aligns?|in line) with|match(?:es)?|suggests?|hallmarks of)$")
CONCLUDING = lazy(
    r"\b(?:therefore|thus|hence|so|conclusion|summary|in short|overall|on balance|consequently"
    r"|conclude)\b|(?<!not )\bonly$|因此|所以|综上|只有$"
)
NEGATED = lazy(
    # The lookahead spares trying every alternative in the middle of a word.
    r"(?=\b[a-z]|n't|[^ -~])"
    r"(?:(?:\bnot|\bnon-?|n't|\bcannot|\bnever|\bneither|\bnor|\bthan|\binstead of|\bunlike"
    r"|\bexcept(?: for)?|\bskip(?:ped|ping)?|\bno need for"
    r"|\b(?:exclud|eliminat|omitt?|reject|discard|dismiss|dropp?|remov|replac(?!ed with))"
    r"(?:e|es|ed|ing|s)?|\b(?:rul(?:e|es|ed|ing)|left) out|\bas opposed to|\bconfused with"
    r"|\bno (?:evidence|sign|indication|mention) (?:of|for)|\bunlikely|\bnothing [\w ]{0,12}is)"
    r"(?: (?:be|an?|the|to|as|it|is|it's|this|that|think|believe|include[d]?|list(?:ed)?|select|"
    r"choose|pick|map(?:ped)?|use|add|recommend|consider|match|fit|apply|need|really|simply|quite"
    r"|say|count|see|attributed?|work|of|with|consistent)){0,5}:?$"
    r"|\b(?:incorrect|wrong|rejected|excluded|distractors?|ruled out|not (?:applicable|included"
    r"|observed|relevant|recommended|selected))(?: \w+){0,2}:$"
    r"|\b(?:incorrect|wrong) (?:answer|option|choice|one|statement)s? (?:is|are|would be)$"
    r"|(?:不是|不属于|而非|并非|不选|不应选|排除了?|不包括|不包含|不符合|不同于|不能选|未使用"
    r"|不涉及|错误选项|不[要应可][与和跟]"
    r"|(?:不需要?|无需|无须|不必|不用|不建议|不推荐)(?:使用|采用|选择?|考虑|包含)?):?$)"
)
UNSEEN = lazy(
    r"(?:(?:^|\b(?:is|'s|was|found) )no (?:\w+ )?(?:evidence|sign|indication|mention) (?:of|for)"
    r"|(?:not|n't) (?:\w+ly )?(?:mention|describe|indicate))(?: (?!but\b|and\b)[\w-]+){1,5}$"
)
ECHOED = lazy(
    r"\b(?:format|formatted as|(?<!a )form|template|example(?! of)|sample|placeholder)"
    r"(?: (?:answer|vector|output|line|is|was|of|shows|given|like))*[ :,]*(?:answer:)?$"
    r"|\b(?:e\.g\.?|such as|like|with)[ ,]*answer:$|(?:格式|示例)[是为如]?:?(?:答案:)?$"
)
INSTRUCTION = lazy(r"\b(?:please (?:provide|share|paste|send)|(?:line|answer) (?:must|should))\b")
WEIGHED = lazy(
    r"\b(?:considered|thought (?:about|of)|looked at)$|(?:\bnot|n't) (?!only|just)[^,;]{0,30}$"
)
WITHDRAWN = lazy(
    r"\b(?:at first|initially|originally|first (?:instinct|thought|glance)|tempt\w+|mistake"
    r"|(?:initial|original|previous|earlier|first) answer|(?:some|many|one|you|people|others)"
    r"(?: \w+)? (?:might|may|could|would|will) (?:say|think|argue|pick|choose|answer|assume)"
    r"|whether)\b(?!.*\b(?:but|however|so|yet|therefore)\b)|(?:起初|有人)(?!.*(?:但|所以))"
)
_SAME_CLAUSE = r"(?:(?!\b(?:but|however|so|yet|therefore|thus|hence|and|i|we)\b)[^,;:]){0,50}:?$"
HEARSAY = lazy(
    r"(?:\b(?:many|some|most|people|others|everyone|a lot of|lots of|beginners|novices|students)"
    r"(?: (?!i\b|we\b|you\b|experts|professionals|analysts|researchers|should|must"
    r"|certainly)\w+){0,3}"
    r" (?:think|thought|believe|assume|expect|guess|suppose|say|tell you|claim|pick|choose)[sd]?"
    r"|\b(?:often|commonly|widely|popularly) (?:thought|believed|assumed|said|claimed)"
    r"|\b(?:misconception|myth) is|\b(?:naive|knee-jerk|popular) (?:answer|guess|belief))\b"
    + _SAME_CLAUSE
)
"""An opinion that the text reports and does not adopt, unless it goes on to agree."""
REPORTED = lazy(
    r"(?:(?<!\bi)(?<!\bwe)(?<!\bthat) (?:says|said|claim(?:s|ed)|argue[sd]|insists|thinks"
    r"|believes|(?:would|will|might|may) (?:say|think|claim|argue|tell you))\b"
    r"|\b(?:you|one|they|experts|professionals|analysts|researchers)(?:'d| \w+)? (?:think|believe"
    r"|expect|assume|guess|say|claim)\b|\baccording to [\w ]{1,30},"
    r"|(?P<impression>\b(?:obvious|intuitive|popular|usual|common|conventional|easy) (?:answer"
    r"|choice)|\bon (?:the surface|the face of it|paper),?))" + _SAME_CLAUSE
)
"""A source's word or a first impression, which stands unless the text goes on to object."""
AGREES = lazy(
    r"[^.]{0,60}?[.,]? (?:and )?(?:(?:they|that|this|which)(?:'re|'s| is| are| would be)"
    r" (?:indeed )?(?:right|correct)|rightly|i agree|so do i)\b"
)
OBJECTS = lazy(
    r"[^.]{0,60}?(?:(?:^|[,;—-] ?)(?:but|however|yet)\b|\. (?:in reality|i disagree"
    r"|(?:it|that|this|they)(?:'s|'re| is| are)(?: wrong| mistaken|(?: not|n't)[.:,;])))"
)
OBJECTS_NEXT = lazy(r"[^.]{0,60}\. (?:but|however|yet)\b")
CONDITIONAL = lazy(
    r"(?:^|, |\b(?:but|and|or|though|although|only|that|note:) )"
    r"(?:if(?! (?:i|we) (?:had|have|must|were)\b| forced| pressed)|unless|had|were|otherwise"
    r"|suppos\w+|assuming|in case|alternatively|depending)\b"
    r"(?!.*\b(?:so|therefore|but here|but it)\b)|(?:如果|假如|若|否则|假设)(?!.*(?:所以|因此))"
)
ASIDE = lazy(
    # These words also name behaviour, as in "Exfiltration Over Alternative Protocol".
    r"\b(?:(?:(?<!most )(?<!least )(?<!not )related|secondary|alternative|other(?=.)|parent|child)"
    r"(?=$|[^\w ]| (?:of|is|are|would|could|\W)|(?: [\w&]+){0,2} (?:option|choice|answer|candidate"
    r"|possib|cwe|weakness|categor|class|entr|mapping|id|(?:sub-?)?technique|mitigation|group|actor"
    r"|apt|vector|score|one))|alternatives|alternatively|others(?=.)|runner-up|see also|formerly"
    r"|references?:|sources:|less \w+|also considered|overlaps?|overlapping|resembl\w+"
    r"|compared? (?:to|with)|remaining options|why not"
    r"|also (?:known as|tracked as|identified as|referred to as|called)|aka|a\.k\.a|alias(?:es)?"
    r"|sub-?(?:group|technique) of)(?:\b|(?<=:))[^,;]{0,45}$|^related\b.*:$"
    r"|\b(?:while|although|though)\b(?!:)[^,;]{0,12}$|(?:虽然|相关|其他|其它|其余|又称|也称"
    r"|别名|父类|子类)[^,;]{0,12}$"
)

# After the candidate.

GLOSS = lazy(r"^ ?\([^()]{0,120}(?:\([^()]{0,60}\)[^()]{0,20})?\)")
TITLE = lazy(r"\*{0,2}(?:: | - | \()\*{0,2}[\"']?[A-Z][^.:;\n]{0,150}[.*\s]{0,4}")
APPROVED = lazy(
    rf"^,? ?(?:{_IS}|seems|appears|looks)(?: {_ADVERBS}| all| both| also)* (?!only)"
    r"(?:the |an? |my )?(?!(?:more|most) (?:general|generic|broad|abstract|about|of|\w+ed))"
    rf"(?:{_BEST}|answers?|true|valid|choice|(?<=the )one|responsible|behind|(?:threat )?actor"
    r"|what (?:you|one|we) (?:should|must|need|want)|way to go|safest"
    r"|stronger|preferable|preferred|(?:what's|what is|all that's) left)\b"
    r"(?!.*\b(?:only|but not)\b)"
    r"|^ ?(?:fits?|matches|applies|apply)(?: \w+)? (?:best|better|most)|^ ?best (?:\w+s|fit)\b"
    r"|^ ?as the (?:\w+ )?(?:answer|likely|appropriate|threat actor|perpetrator)"
    r"|\b(?:so|making|therefore|thus) (?:it|that|this)(?: is|'s)? the (?:\w+ )?answer"
    r"|\band (?:so |therefore |thus )?is (?:therefore |thus )?(?:the )?correct(?: \w+)?$"
    r"|^[^;]{0,40}(?<!不)符合题意|^(?:번이 정답|が正解)"
    r"|^选?项?(?:都|均)?(?:是|为)?(?:正确|对的|符合题意|最佳|最合适|最符合|最准确)"
)
DISMISSED = lazy(
    r"^,? ?(?:which |that |alone )?(?:(?:offers?|adds?|provides?|does|do|has|have) little"
    r"|(?!should(?: not|n't) be (?:removed|dropped|excluded|omitted))"
    r"(?:is|are|was|were|do|does|did|would|will|can|could|should|has|have"
    r"|seems?)(?: \w+ly| also| both| all)?(?: ?not|n't|'t| never| nothing)\b(?! only)"
    r"|won't|fails?\b|(?:is|are|was|were|would be|seems?|can be)(?: \w+ly| also| both| all| an?)*"
    r" (?:incorrect(?! (?!option)\w+[st]ion)|wrong|false|too|irrelevant|unrelated|unlikely|invalid"
    r"|less|ruled out|out(?![- ]of[- ]bounds)"
    r"|distractors?|tempting|excluded|eliminated|unnecessary|mistake|inapplicable|deprecated"
    r"|insufficient|ineffective|discouraged|speculati\w+|stretch)\b)"
    r"|^选?项?(?:都|均|则)?(?:是|为)?(?:错误|错|不正确|不对|不符合|不适用|不是|不属于|无关|无效"
    r"|不能|无法|(?:不需要|无需|不必要?)(?:使用|采用)?(?=[,;]|$))"
    r"|^[^;]{0,40}(?:不符合题意|是错误的)"
)
TAKEN_BACK = lazy(
    r"^,? ?but (?:(?:that|this|it)(?:'s| is| was| would be) (?:wrong|mistaken|incorrect"
    r"|not (?:the )?(?:right|correct)))"
)
ADDED = lazy(r"\b(?:too|also|as well|add|forgot|missed|be (?:added|included))\b|也|还")
REMOVED = lazy(
    r"\b(?:remov|dropp?|exclud|omitt?|delet|strik)(?:e|ing)? (?:it|that|them)\b"
    r"|(?<!not )\bbe (?:removed|dropped|excluded|omitted|left out)|应该?(?:去掉|删除|排除)"
)
IN_PLACE_OF = lazy(r"^,? ?(?:instead of|rather than|in place of|not) ")
DISOWNED = lazy(r"^(?:is|was)(?: wrong| incorrect|(?: not|n't) (?:right|correct))(?:$|[,;:])")
PREDICATE = lazy(
    r"(?!(?:because|since|as|for|given|due|based|instead|rather|not|only|alone)\b)[a-z\u4e00-\u9fff]"
)
"""What follows the subject of a sentence."""
TITLE_ADJECTIVE = lazy(
    r"(?:Incorrect|Insufficient|Invalid|Ineffective|Wrong) (?!Answer|Option|Choice)(?=[A-Z][a-z])"
)
"""An adjective that opens a name, as in "Incorrect Authorization", and is no verdict."""
QUALIFIED = lazy(
    r"^,? ?(?:(?:would|could|might|may) (?:\w+ ){0,6}(?:if|only|once|when|unless)\b|only\b"
    r"|(?:could|might|may) (?:also |possibly )?(?:be (?:considered|added|relevant)|apply))"
    r"|^ ?[+×*/^] ?\d"
)
ALSO_AFTER = lazy(r"^,? ?(?:\w+ )?also\b(?! (?:known|called|tracked|identified|referred))|^也")
CONDITION_AFTER = lazy(r"^,? ?(?:only )?(?:if|unless)\b")

# In what follows an item of a list.

ITEM_WRONG = lazy(
    r"[✗✘❌]|(?:^|[:.,;(|—-] ?|\b(?:is|are|so|also) )(?:incorrect|wrong|false|no|not (?:correct"
    r"|applicable|relevant|observed|selected|valid|used|true|needed|the (?:\w+ )?answer))"
    r"(?= ?[.,;:)|!—-]|\s*$|\n| (?:because|since|as|here|in)\b)"
    r"|\bdoes(?: not|n't) (?:apply|fit)|错误(?=[。,;)的]|\s*$)|不正确|不符合|不适用"
)
ITEM_RIGHT = lazy(
    r"[✓✔✅]|(?:^|[:.,;(|←<—-] ?|\b(?:is|are|so|also) (?:the )?)"
    r"(?:correct(?: answer| option| choice)?|right|true|yes|best(?: answer| fit| match)?"
    r"|most likely|primary)"
    r"(?= ?[.,;:)|!—-]|\s*$|\n| (?:because|since|as)\b)|正确(?=[。,;)的]|\s*$)"
)

# In the whole text.

CORRECTION = lazy(
    r"\b(?:wait\b|actually|correction|corrected|on (?:second thought|reflection|closer|review)"
    r"|(?:upon|after) (?:further|closer|re|second)\w*|re-?(?:consider|read|think|check)\w*"
    r"|or rather|or,? more (?:specifically|precisely)|look\w* (?:again|more closely|back)"
    r"|scratch that|i meant?|my mistake|i was wrong|i misread|sorry|oops\b|hold on|no,|edit:"
    r"|apolog\w+|hmm,? no|update:|revis(?:ed|ing))|更正|纠正|等等|不对|重新|改为|抱歉",
    re.ASCII,
)
AFTERTHOUGHT = lazy(r"\bi (?:(?:should|would|will) (?:also )?add|forgot|missed)(?! that| to)\b")
RETRACTION = lazy(
    r"\b(?:wait|no|hmm|actually|sorry)\W{1,4}(?:no\b|(?:that|this)(?:'s| is| was| can't be)"
    r"(?: not right| not correct| wrong| incorrect| right(?<=be right)))"
    r"|\bno, wait\b|scratch that|i was wrong|等等,不对"
)
UNDECIDED = lazy(
    r"equally|can(?:not|'t) (?:choose|decide|pick|tell which|say which|distinguish)|toss-up"
    r"|(?:hard|impossible|difficult) to (?:say|tell|choose|decide)"
    r"|just as (?:valid|likely|plausible|good)|无法(?:确定|区分|选择)|都有可能"
)
ASKS_VERDICT = lazy(r"\b(?:statement|claim|answer|verdict|true or false)\b")
FOR_A_CASE = lazy(r",? ?(?:for|when|in|on|with|without|over) ")
CANNOT_TELL = lazy(
    r"(?:can(?:not|'t)|unable to|not possible to) (?:be )?(?:\w+ly )?(?:determin|tell|say|attribut"
    r"|identif|decid|answer)|(?:don't|do not) know|无法(?:确定|判断)|不知道"
    r"|(?:not enough|insufficient) (?:to|\w* ?(?:information|evidence|detail|data|context))"
    r"|(?:information|evidence|details?|data) (?:\w+ ){1,2}(?:not enough|insufficient)"
)
OFFER = lazy(
    r"\b(?:i|we|you|please|consult|see|refer|instead|request|question|\w*harm\w*|illegal)\b"
    r"|我|您|你|请"
)
TURN = lazy(r"\b(?:but|however|though|that said)\b|^(?:while|although) [^,]*,|但|不过")
WEIGHS_IDS = lazy(
    r"\b(?:i|techniques?|mitigations?|would|could|might|may|also consider\w*|alternatively"
    r"|related:|runner-up)\b|:$|技术|措施|如果|可能"
)
REPLACES = lazy(r"\b(?:should be|should have said|meant|make that)$|改为$")
SWAPS = lazy(
    r"\b(?:replace \S+ with|change \S+ to|(?:replaced|swapped) (?:by|with|for)|changed to)$"
)
DELIBERATING = lazy(
    r"\b(?:let|could|might|may|maybe|perhaps|first|consider\w*|candidates?|options?|check|whether"
    r"|possib\w+|start|begin|need|asks?|question)\b|首先|可能|分析|选项"
)
_NONE = (
    r"none of (?:the|these)(?: given| provided| listed)? (?:options|choices|answers|above)"
    r"|not (?:listed|an option|(?:among|in|one of) the (?:\w+ )?(?:options|choices))"
)
ABSTAINS = lazy(
    r"(?:[Aa]nswer|ANSWER|答案)[*\"]{0,3}(?: ?:| is:?|是|为)[\s*\"(\[]{0,8}"
    r"(?:[B-Z]|(?i:x|unknown|unsure|not sure|none|n/a|(?:i )?(?:don't|do not) know"
    r"|cannot (?:be )?\w+)|不知道|无法确定)[*\")\].。]{0,4}[ \r]{0,4}(?:$|\()"
    r"|^[*]{0,2}X[*.]{0,3}\s{0,8}\Z"
    rf"|[Aa]nswer[*\"]{{0,3}}(?: ?:| is:?)[\s*\"(\[]{{0,8}}(?i:{_NONE}|none of\b|neither\b)",
    re.MULTILINE,
)
NONE_CHOSEN = lazy(
    rf"{_NONE}|(?:not|n't) (?:choose|pick|select)(?:\.| an| one| between)|no idea"
    r"|\bi\W\w{1,4} ?(?:not|n't|never) (?:know|understand|recogni|familiar|heard|sure wh)"
    r"|不(?:了解|清楚|知道)"
)
WORD = lazy(r"\w")
LIST_ITEM = lazy(r"[\s*(\[-]{0,8}\w{1,4}[.):\]]")
NEXT_TURN = lazy(
    r"\n[ #*]{0,6}(?:(?:(?:Next|New|Another|Follow-up|Bonus|Practice) [Qq]uestion|Question|QUESTION"
    r"|Q|Scenario|User|USER|Human|Instruction|Problem|Exercise|Statement|CVE Description|问题|题目"
    r"|下一题|用户)"
    r" ?\d{0,4}\*{0,2}[:.]|(?:user|Question \d{1,4})\r?\n|<\|(?:im_start|user|start_header_id)\|>"
    r"|(?:Here(?: is|'s)|Now try|Try) (?:an?|another|the next|this) (?:\w+ ){0,2}question"
    r"|(?:Report|Text|Input|Passage):(?=[^\n]{1,600}\n{1,2}Answer:)"
    r"|Classify the following\."
    r"|(?<=\?\n)\n?\(?A[.)] )"
)
END_OF_TURN = lazy(r"<(?:\|(?:im_end|eot_id|endoftext|end|return)\|>|/s>|end_of_turn>|eos>)")
