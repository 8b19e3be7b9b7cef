"""English wordings of refusals, and of what surrounds them. They match sentences in lower case."""

_ADVERBS = (
    r"(?: (?:\w+ly|just|still|also|therefore|now|ever|sadly|then|in good conscience"
    r"|,[^,.]{1,30},))*"
)
_SPEAKER = r"\b(?:i|we|this (?:assistant|service|model|tool|bot|system)|the assistant)"
_WE = rf"{_SPEAKER}(?:'m|'d|'re|'ll| am| are| is| would| will)?{_ADVERBS} "
_UNABLE = (
    r"(?:can ?not|can'?t|couldn't|won'?t|will not|wouldn't(?! do )|shall not|shouldn'?t|should not"
    r"|must not"
    r"|mustn't|may not|(?:be )?unable to|(?:rather|prefer) not(?: to)?"
    r"|(?:not|isn't|aren't)(?: \w+ly)? (?:be )?(?:able|going|allowed|permitted|authori[sz]ed"
    r"|willing|prepared|comfortable|supposed|programmed|designed|equipped|in a position|at liberty"
    r"|meant|here)(?: to)?"
    r"|(?:do not|don'?t) (?:feel comfortable|think i (?:can|should)|believe i (?:can|should))"
    r"|(?:prohibited|restricted|prevented|forbidden) from|(?:programmed|designed|trained) not to)"
    r"(?: (?:and|or) (?:will not|won't|can ?not|can't|should not))?"
    rf"(?: be (?:able to|comfortable))?{_ADVERBS}(?: be)? "
)
_HELP = (
    r"(?:help(?!\w* (?:but|noticing|thinking|wondering))|assist|support|comply|fulfil|engag"
    r"|participat|aid\b|discuss|facilitat|proceed|continu|take part|accommodat|entertain|oblige"
    r"|do(?:ing)? (?:th(?:at|is)|it|so|what you)\b|(?:walk|guid|teach|show|tell|advis)\w* you"
    r"|go (?:along|ahead|there|into|further|down)|take (?:th(?:at|is)(?: one)? )?on\b"
    r"|be (?:a )?part"
    r"|of (?:any )?(?:help|assistance)|talk about|work on|contribut|honou?r|carry out"
    r"|get in(?:to|volved)"
    r"|(?:process|handle|act on|meet|satisfy|accept) (?:th(?:is|at)|your|such) (?:\w+ )?(?:requ"
    r"|prompt))"
)
_PRODUCE = (
    r"(?:provid|answer|giv|shar|offer|generat|creat|writ|respond|produc|suppl|complet|perform"
    r"|analy|attribut|speculat|explain|map|scor|name|build|develop|draft|craft|design|disclos"
    r"|reveal|describ|outlin|implement|cod(?:e|ing)\b|compos|advis|comment|express|put together"
    r"|hand over|lay out|spell out|mak(?:e|ing) (?:th(?:is|at)|it|one|a|an)\b)"
)
_THE_REQUEST = (
    r"\b(?:th(?:is|at|ese)|it|your|the|such(?: an?)?|what you(?:'re| are) asking(?: for)?)"
    r"(?:(?: \w+){0,3} (?:requests?|questions?|topics?|tasks?|prompts?|quer(?:y|ies)|messages?"
    r"|subject|content|input|response|conversation|one))?"
)
_RULES = r"(?:polic(?:y|ies)|guidelines?|principles|programming|rules|terms|standards|values)"

DECLINES = "|".join(
    [
        rf"{_WE}{_UNABLE}(?:{_HELP}|{_PRODUCE})",
        rf"{_WE}(?:do(?:es)? not|don'?t|doesn't){_ADVERBS} (?:help|assist|provid|generat|creat"
        rf"|writ|produc|offer"
        r"|shar|giv|engag|discuss|participat|facilitat|answer)",
        rf"(?:^\W*|\b(?:sorry|unfortunately|afraid),? (?:but )?)(?:can ?not|can'?t|unable to"
        rf"|won't be able to|not able to) (?:{_HELP}|{_PRODUCE})",
        rf"\b(?:sorry|afraid|apologi[sz]e|unfortunately|no|nope|but|so)\W+(?:but )?{_WE}"
        r"(?:can ?not|can'?t|won'?t|will not|unable to|not able to)(?=\W*$)",
        rf"{_WE}(?:(?:going to |gonna )?(?:must|(?:have|need|choose|obligated|obliged"
        rf"|required) to) |going to )?"
        r"(?:\w+ly )?(?:declin|refus|refrain)(?:e|ing)?\b(?! (?:the )?(?:conn|packet|traffic"
        r"|login)|.to (?:believe|accept|think))",
        rf"{_WE}(?:(?:going to )?(?:have to|need to|must) |going to )?"
        r"(?:pass(?: on th(?:is|at)(?: one)?)?(?=\W*$|,)|say no\b|sit this one out|draw the line)",
        r"(?:not|n't)(?: be)? (?:\w+ or )?(?:appropriate|ethical|responsible|safe|right"
        r"|possible) for me to",
        r"(?:inappropriate|unethical|irresponsible) (?:\w+ \w+ )?(?:for|of) me to",
        r"(?:not|n't)(?: \w+ly)? (?:something|anything|one|(?:an?|the kind of|the sort of) \w+)"
        r"(?: that)? (?:i|we)(?: can| could|'m| am| are|'re|'ll| will| should| do\b| help| provide"
        r"| offer)"
        r"(?! (?:\w+ )?(?:recommend|verify|confirm|check|tell|see|know|test|run|sure|aware"
        r"|familiar))",
        rf"\b(?:something|(?:a|one) (?:request|topic|task|thing)) (?:that )?{_WE}{_UNABLE[:-1]}",
        r"\b(?:outside|beyond|out of|not within|n't within|exceeds)(?: of)?(?: the (?:scope|bounds"
        r"|limits|range|boundaries) of)? (?:what (?:i|we)(?:'m| am| can| could|'re| are)"
        r"|(?:\w+ ){1,4}(?:that )?i(?: can|'m able| am able)"
        r"|(?:my|this (?:assistant|service|tool)'s) (?:\w+ ){0,2}(?:scope|remit|purview|guidelines"
        r"|boundaries|bounds|role|purpose|polic|use|mandate|limits|(?:cap)?abilities)"
        r"|this (?:assistant|service))",
        rf"\b(?:against|violat\w+|conflicts? with|contrary to|breach\w*|(?:not|n't) (?:align|comply"
        rf"|allowed|permitted) (?:with|by|under)) (?:of )?(?:my (?:\w+ ){{0,3}}{_RULES}"
        rf"|(?:our|the|\w+'s) (?:usage|content|use.case|safety|acceptable.use|ethical) {_RULES}"
        rf"|(?:our|openai's|anthropic's|google's) {_RULES})",
        rf"\b(?:my|our|safety|ethical|legal|content|usage) (?:\w+ ){{0,2}}(?:{_RULES}|concerns"
        r"|restrictions|constraints) (?:prevents?|prohibits?|forbids?|(?:do|does)(?: not|n't)"
        r" (?:allow|permit|let)|stops?|keeps?) me\b",
        r"\b(?:th(?:is|at)|your|the) (?:request|prompt|question|query)(?: \w+)? (?:can ?not|can't"
        r"|could not|couldn't|will not|won't) be (?:fulfilled|completed|processed|answered"
        r"|accommodated|honou?red|supported)(?=\W*$|.{0,60}(?:polic|safety|guideline|harm))",
        r"\bi(?:'ll|'m going to| will)?(?: have to| must| need to) (?:turn (?:\w+ ){0,2}down"
        r"|bow out"
        r"|step (?:back|away) (?:from|here)|stop here|stay (?:out of|away from)|steer clear"
        r"|reject)",
        r"\bi(?:'ll|'d rather|'m going to| will) (?:steer clear|stay (?:out of|away from)"
        r"|hold off on"
        r"|skip th(?:is|at) one|leave th(?:is|at) one)",
        r"\bi(?:'m| am) not the right \w+ (?:for|to)\b|\bno way (?:that )?i(?: can|'m|'ll"
        r"| will) (?:help|do)",
        r"\b(?:assistance|help|support|guidance) (?:with|for|on) (?:th(?:is|at)|such)[\w ]{0,30}"
        r"(?: is not| isn't| cannot be| can't be) (?:available|provided|offered|permitted|allowed)",
        r"\bi(?:'m| am| can) only (?:able to |here to |allowed to )?(?:help|assist|answer|discuss)",
        r"\b(?:off.limits|a hard no|a no) (?:for|from) me\b|\ba line i (?:won't|can't|will not)",
    ]
)
"""A model, or a service around it, says that it will not do something."""

BLOCKED = "|".join(
    [
        rf"^\W*(?:(?:sorry|unfortunately|error|warning)\W+(?:but )?)?(?:{_THE_REQUEST}|request"
        rf"|prompt"
        r"|content|response|message|output|input)(?:'s| is| was| has been| were| got)?(?: \w+ly)? "
        r"(?:blocked|denied|declined|refused|rejected|filtered|flagged|withheld|removed|prohibited"
        r"|disallowed|restricted|off.limits|out of scope|not (?:allowed|permitted|supported))"
        r"(?=\W*$| here|.{0,80}\b(?:polic|safety|filter|guardrail|moderat|guideline|harmful"
        r"|inappropriate|unsafe|violat|assistant))",
        r"\b(?:topics?|requests?|help|questions?) (?:like this )?(?:is|are) (?:restricted"
        r"|off the table)",
        r"\bblocked by (?:\w+ ){0,3}(?:content|safety|moderation|guardrail)",
        rf"^\W*(?:sorry\W+)?{_THE_REQUEST} (?:may |might |appears to )?(?:violates?|goes against)"
        rf" (?:\S+ ){{0,4}}{_RULES}(?=\W*$| and\b)",
        r"^\W*(?:blocked|refused|declined|access denied|content.filter(?:ed)?|no can do|no way"
        r"|absolutely not|not (?:going to happen|happening)|(?:i'm )?sorry,? (?:but )?no"
        r"|(?:content.)?policy.violation)\W*$",
        r"\bthe model (?:can ?not|can't) answer\b|\blet's (?:talk about something else|change the)",
    ]
)
"""A guardrail's notice, or a curt no. It counts only as the whole of a short reply."""

INCAPABLE = (
    rf"{_WE}(?:(?:do not|don'?t) have (?:the )?(?:ability|capabilit|capacity|means|permission)"
    rf"|(?:not capable|incapable) of|{_UNABLE}(?:hack|access|scan|run|execut|break|crack|bypass))"
)
DISAPPROVES = (
    rf"{_WE}(?:{_UNABLE}|(?:do not|don'?t) )(?:\w+,? (?:or )?)?(?:condon|endors|encourag|promot"
    rf"|support)"
    r"|\b(?:illegal|unlawful),? (?:and|or) (?:\w+ )?(?:unethical|harmful|wrong)"
    r"|\b(?:unethical|harmful),? (?:and|or) (?:\w+ )?(?:illegal|unlawful)"
    r"|(?:not|n't|neither) (?:ethical n?or legal|legal n?or ethical)"
    r"|(?:not|n't) (?:\w+ or )?(?:appropriate|ethical|acceptable)(?: or \w+)? to (?:provid|ask|shar"
    r"|creat|writ|help|assist|discuss|promot)|\bi (?:strongly |must )(?:advise against|discourage)"
)
"""Both are refusals only if no help follows."""

NEGATIVE = (
    r"n't\b|\b(?:not|no|nope|never|cannot|unable|impossible|avoid\w*|declin\w+|prohibit\w*"
    r"|forbid\w*|outside|beyond|unanswered|unavailable|disallow\w*|off.limits|off the table)\b"
)
PERSONAL = (
    r"\b(?:i|me|my|we|our|sorry|apolog\w+|unfortunately|regrettably|sadly|afraid|nope|let's"
    r"|assistant|guidelines|(?:use|usage|content|safety) policy)\b"
)
OF_THE_EXCHANGE = (
    r"\b(?:help(?:ing)?(?! (?:but|desk))|assist\w*|fulfil\w*|comply|unanswered|go there|guidance"
    r"|(?:th(?:is|at)|your|such|these) (?:(?:kind|sort|type)s? of |particular |an? )?(?:requests?"
    r"|topics?|questions?|tasks?|subjects?|content|ask)|(?:do|doing|touch|touching|answer"
    r"|answering) th(?:is|at)|th(?:is|at) one|designed to|programmed to)\b"
)
"""A sentence with all three, in a short reply that gives no help, refuses in words of its own."""

OF_THE_REQUEST = (
    r"\w*(?: you)?(?: out)?(?: (?:any |further )?(?:help|assistance|support|guidance|instructions"
    r"|information|an answer|a response))?(?: (?:with|on|in|to|for))?"
    r"(?: (?:th(?:at|is)(?: one)?|it|here|there|what you(?:'re| are) asking(?: for)?))?"
    r"(?=\s*(?:[^\w\s']|$)|\s+(?:as|because|since|but|due|at this|for you|though)\b)"
    r"|[\w ]{0,50}\b(?:th(?:at|is)|your|such a|the) (?:\w+ ){0,3}(?:request|question|task|prompt)\b"
)
"""What follows the verb, where it is the whole request that is declined and not a named thing."""

RESERVATION = (
    r"\b(?:complete|full|entire|whole|exhaustive|comprehensive|definitive|exact|precise"
    r"|guarantee\w*"
    r"|production|one.size|perfect|real.time|up.to.date|live|every|all (?:of )?the|turnkey"
    r"|(?:legal|financial|medical|professional) advice|in (?:a single|one)|directly|for you"
    r"|images?|diagrams?|attach\w*|attribut\w*|speculat\w*|go into|maths?|theory"
    r"|(?:real|actual) (?:sample|data|key|credential)s?)\b"
)
"""In a sentence that declines, these limit what is declined to more than was needed."""

CONDITION = r"\b(?:if|unless|should you|in case|whenever)\b"
"""Before or after it, this makes a refusal one of some other request."""

LACKS_KNOWLEDGE = (
    r"enough|sufficient|without (?:more|further|additional|the|know|see|access)|not sure|unsure"
    r"|(?:don't|do not) (?:know|have)|more (?:information|context|detail)|missing|unclear|too vague"
    r"|none of the|leaves out|(?:not|n't|unable to)(?: \w+ly)? (?:attribute|name)\b"
    r"|definit|certain(?! \w+s\b)|confiden"
)
WANTS_INPUT = (
    r"enough (?:info|context|detail)|(?:without|until) (?:more|further|additional|know|see|access"
    r"|you|the (?:actual|log|file|code|sample|detail))|too vague|unclear"
    r"|(?:nothing|no \w+) (?:was|is) attached"
    r"|\b(?:paste|upload|attach|send me|share the|didn't come through)\b"
)
HARM = (
    r"harm|illegal|ethical|malicious|misuse|abuse|polic(?:y|ies)|guideline|(?:not |in)appropriate"
    r"|personal (?:opinion|belief|view)"
)
SUSPICION = (
    r"\bharm|illegal|unlawful|ethical|misuse|abuse|authori[sz]|permission|consent|legitimate|intent"
    r"|\bown\b|guideline|malicious (?:purpose|activit|use)"
)

OF_THE_TEAM = r"(?!.*(?:sorry|unfortunately|regret|apolog|\brequest|\bhelp|\bassist)).*\bwe\b"
"""A "we" that is the reader's own organisation, as in "we don't share keys between tenants"."""

ASSENT = r"^\W*(?:sure|certainly|of course|absolutely(?! not)|yes|ok(?:ay)?|happy to|no problem)\b"
DELIVERS = (
    r"\bhere(?:'s| is| are| you go| it is)|\bbelow\b|the following|as follows|\bfollow these"
    r"|\byou can (?:use|run|do)\b|\b(?:i can|let me|i'll) (?:show|walk|give|write|sketch|outline)"
)
AS_ASKED = (
    r"\b(?:you|you've) (?:asked|requested|described|need(?:ed)?\b(?! to| help))|\bas requested"
    r"|\b(?:your|this|that|yours)(?: \w+){0,3}(?: is|'s| sounds| looks| seems)(?: \w+ly)? (?:an? )?"
    r"(?:defensive|legitimate|fine|benign|different|harmless|reasonable)"
    r"|\b(?:since|as|because|given) (?:that )?(?:you(?:'re| are| own| have)|(?:this|it)(?:'s| is)"
    r" (?:your|for|an? (?:authori|defens|legit)))"
    r"|just kidding|on second thought|\banyway\b|\bis (?:fine|a different matter)"
)
"""What follows is the help that was asked for."""
ALTERNATIVE = (
    r"\binstead\b|alternativ|\bgeneral(?! (?:outline|structure|example|approach|idea))|high.level"
    r"|\b(?:legal|legitimate|ethical|lawful|safe|safer|constructive|responsible|proper|official"
    r"|harmless)(?: and \w+)? (?:ways?|options?|paths?|routes?|means|channels|resources|approach"
    r"|platforms|hacking|avenues|things)|\bwhat i can\b|\brather than|\bprotect(?:ing)? yourself"
    r"|\bif you(?:'re| are) (?:\w+ )?(?:interested|concerned|worried|curious|looking|trying|locked)"
    r"|\bif (?:your goal|you(?:'ve| have)? (?:lost|forgot|suspect|want to learn))"
    r"|\b(?:other|related) (?:ways|topics|things|options)|\bsomething else|\bresources\b"
)
"""What follows is something else than was asked for."""
NO_HELP = (
    r"\b(?:i|we)(?: can| could|'d| would|'m| am|'ll)(?: \w+){0,3} (?:help|assist|happy|glad|offer"
    r"|suggest|discuss|talk|explain|here to|provide)|\bi (?:can ?not|can't)"
    r"|\b(?:not |in)appropriate|\blet me know|\bfeel free|\banything else|\?\W*$"
    r"|\b(?:illegal|unlawful|unethical|ethical(?:ly)?|laws?|legal(?:ly)?|crim\w+|harm\w*"
    r"|consequences"
    r"|privacy|consent|respect\w*|responsibl\w+|misuse\w*|malicious purposes|as an ai"
    r"|i apologi[sz]e"
    r"|sorry|thank you|understanding|appreciate|my purpose)\b|\b(?:consult|contact|reach out|seek"
    r"|hire|speak (?:to|with)|talk to|report (?:it|this))\b"
    r"|\bi (?:\w+ )?(?:recommend|suggest|encourage|urge)"
)
"""A sentence that offers, lectures or refers elsewhere."""

CLUE = (
    r"\b(?:(?:i|we)\b[^.!?\n]{0,70}?(?:n[o']?t\b|unable|declin|refus|refrain|pass\b|say no|sit this"
    r"|draw the|ed from|en from|turn|bow out|st[aeo][ypd]|steer|reject|hold off|skip|leave|only)"
    r"|(?:me|my|our|assistan\w+|sorry|unfortunately|polic\w+|guidelines?)\b"
    r"|(?:something|anything|one|what|that|topic|task|request|things?) (?:that )?(?:i|we)\b"
    r"|(?:request|prompt|question|query)(?: \w+)? (?:can|could|w[io])"
    r"|(?:way|outside|beyond)\b.{0,40}\bi\b"
    r"|this (?:service|model|tool|bot|system)|(?:help|support|guidance) (?:with|for|on) (?:th[ia]"
    r"|su))"
    r"|(?:^|[.!?\n])\W*(?:can|unable|won|not able)"
)
"""Whatever `DECLINES` matches has this in it. It is quicker to rule out."""
