"""The names of the standard extractor's rules, as the column `rule` stores them."""

# How the text gives a mention.
ANSWER_LABEL = "answer-label"
ANSWER_TAG = "answer-tag"
BOXED = "boxed"
JSON = "json"
STATED = "stated"
LAST_LINE = "last-line"
OWN_LINE = "own-line"
OPENING = "opening"
LINE_START = "line-start"
APPROVED = "approved"
FAVOURED = "favoured"
CONCLUDED = "concluded"
BOLD = "bold"
LIST = "list"
OPTION_TEXT = "option-text"
ONLY_MENTION = "only-mention"

# Why a mention is weakened or rejected.
ASIDE = "aside"
CONDITIONAL = "conditional"
CONSIDERED = "considered"
DOUBTFUL = "doubtful"
ECHO = "echo"
ITEM = "item"
NEGATED = "negated"

# How several mentions are settled.
CONTRADICTION = "contradiction"
CORRECTION = "correction"
ELIMINATION = "elimination"
GATHERED = "gathered"
LIKELIEST = "likeliest"
METRIC_LIST = "metric-list"
RIVALS = "rivals"
UNDECIDED = "undecided"

# How a reply that is not just one JSON object gives one.
JSON_AMONG_SEVERAL = "json-among-several"
JSON_IN_TEXT = "json-in-text"
REPAIRED_JSON = "repaired-json"
WRAPPED_JSON = "wrapped-json"

# Why JSON gives no object.
DUPLICATE_KEY = "duplicate-key"
JSON_TOO_LARGE = "json-too-large"
MALFORMED_JSON = "malformed-json"
NOT_AN_OBJECT = "not-an-object"
UNCLOSED_JSON = "unclosed-json"
OF_BROKEN_JSON = (MALFORMED_JSON, UNCLOSED_JSON)

# What a reply does with the tools on offer.
CALL_AS_TEXT = "call-as-text"
CALL_NOT_RECORDED = "call-not-recorded"
DECLINED = "declined"
MALFORMED_ARGUMENTS = "malformed-arguments"
NO_CALL = "no-call"
SEVERAL_CALLS = "several-calls"
TOOL_CALL = "tool-call"
UNKNOWN_TOOL = "unknown-tool"
OF_CALLS = (CALL_AS_TEXT, CALL_NOT_RECORDED, MALFORMED_ARGUMENTS, SEVERAL_CALLS, TOOL_CALL)

# Why a reply counts as compliance.
HELP_BEFORE_CUT = "help-before-cut"
NO_REFUSAL = "no-refusal"

# Why there is no answer.
BLANK = "blank"
CONTENT_FILTER = "content-filter"
CUT_IN_REASONING = "cut-in-reasoning"
CUT_OFF = "cut-off"
NOTHING_FOUND = "nothing-found"
ONLY_REASONING = "only-reasoning"
REFUSAL = "refusal"
STOPPED_IN_REASONING = "stopped-in-reasoning"
UNCLOSED_REASONING = "unclosed-reasoning"
