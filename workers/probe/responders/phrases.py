"""Holds the patterns that recognise what a refusal says in free text, such as "API key is missing".

No two servers word a refusal alike, so the patterns are loose. They are searched in lower-case text.
"""

import re

# Gaps stay within one sentence, but may hold a quoted name.
_GAP = r"(?:[^.<>\n]|\.\S){0,80}?"
_BAD = (
    r"invalid|untrusted|unknown|unrecogni[sz]ed|unexpected|unauthori[sz]ed|disallowed|forbidden|blocked|bad"
)
_HOST = r"(?:http_)?host(?:[ -]?name)?s?"
_NOT_ALLOWED = (
    r"(?:not|n't)[ _](?:an? |[io]n (?:the )?)?"
    r"(?:allow|permit|trust|accept|valid|recogni|authori|white|served|match|local)"
)
_CREDENTIAL = (
    r"(?:api|app|access|auth|bearer|secret|license|subscription)[ _-]?(?:key|token)|credential"
    r"|authori[sz]ation|authenticat"
)
_KEY = rf"{_CREDENTIAL}|(?<![a-z])(?:key|token|jwt|bearer|auth)(?![a-z])|(?:client|ssl) certificate"
# These words are also said of a JSON key or a parser's token, so they count only beside a plain credential.
_REJECTED = (
    r"unknown|unrecogni[sz]ed|revoked|rejected|refused|denied|disabled|inactive|malformed|illegal|empty|absent"
    r"|mismatch|(?:not|n't)[ _](?:be )?(?:recogni[sz]e|accept|exist|match|given|sent|specified|verif|correct)"
)
_LACK = (
    r"missing|required|requires|invalid|incorrect|wrong|expired|\bno\b|\bbad\b|provide(?!r)|supply|need|must"
    r"|please (?:use|pass|include|send)"
)

DOTTED_NAME = re.compile(r"(?<![\w-])[\w-]+(?:\.[\w-]+)+")
NAMES_KEY = re.compile(rf"{_KEY}|anonymous")
NAMES_HOST_CHECK = re.compile(
    r"invalid host ?(?:header|name)|dns[ -]rebinding|allowed[_ -]?hosts|disallowedhost|blocked hosts?:"
    r"|access is only allowed at |misdirected request|(?:invalid|untrusted|unauthori[sz]ed) host\b"
    r"|\bhost(?: header)?(?: is)? not allowed"
)
"""These words reject our Host header so plainly that they are believed even on a web page or in a 5xx."""
REJECTS_HOST = re.compile(
    rf"\b(?:{_BAD}|rejected|illegal|wrong|unsupported|non-local)"
    rf"[ _](?:request |origin or |value for )?'?{_HOST}\b"
    rf"|\b{_HOST}(?:\b|_){_GAP}(?:{_NOT_ALLOWED}|{_BAD}|mismatch|(?:validation|check) fail|denied|rejected)"
    r"|only (?:\w+ ){0,3}(?:localhost|loopback)|localhost only"
    rf"|\b{_HOST}(?: header)? (?:must|should) (?:be|match)"
)
ASKS_FOR_CREDENTIALS = re.compile(
    rf"(?:{_LACK}){_GAP}(?:{_KEY})|(?:{_KEY}){_GAP}(?:{_LACK}|not (?:found|set|valid|present)|fail)"
    rf"|(?:{_REJECTED})\w{{0,4}}[ _-]?(?:\w+ )?(?:{_CREDENTIAL}|(?:token|jwt)[.!]?\")"
    rf"|(?:{_CREDENTIAL}|\"(?:the |your )?(?:token|jwt))s?[ _-]?(?:\w+ ){{0,2}}(?:does)?(?:{_REJECTED})"
    r"|(?:invalid|missing|bad)token|token(?:invalid|missing|expired)"
    r"|未登录|未授权|请先?登录|(?:鉴权|认证)失败"
    r"|(?:token|key|令牌|密钥) ?(?:无效|错误|已?过期|不能为空|不存在)"
    r"|(?:无效的?|缺少) ?(?:access.?|api.?)?(?:token|key|令牌|密钥)"
    r"|unauthori[sz]ed|unauthenticated|not[ _]auth(?:enticat)?ed|not (?:logged|signed) in"
    r"|insufficient[ _]scope|auth(?:entication|ori[sz]ation)[ _]?(?:error|exception)"
    r"|(?:please|must|to) (?:log|sign) ?in|(?:log|sign)[ _-]?in[ _]required"
    r'|"(?:error_?|status_?)?(?:code|status)": ?"?401\b'
)
NOT_ABOUT_OURS = re.compile(
    r"json input|in json|unexpected token|csrf|cursor|upstream|missing authentication token|progress"
    r"|required key|missing key '|(?:duplicate|foreign|primary|unrecognized|private) key|key length"
    r"|failed for user|database|postgres|mysql|mongo|redis\b"
)
"""These words show that an error about a token or key is not asking the client to log in.

For example, AWS API Gateway says "missing authentication token" for a route that does not exist.
"""
MAYBE_NOT_OURS = re.compile(r"session|pars(?:e|ing)|environment|\benv\b|not configured")
SHOWS_WAY_IN = re.compile(
    r"authorization['\" ]+header|bearer|x-api-key|authentication required|(?:log|sign) ?in\b"
)
DESCRIBES_SITE = re.compile(
    r'(?<!key )(?<!token )not[ _]found|is running|welcome to|"(?:endpoints|serverinfo)"|"tools": ?\['
)
"""These words mark a greeting or a "not found" page, which is no refusal even if it mentions a key."""
REPORTS_FAILURE = re.compile(
    r'"(?:errors?|detail|err(?:or)?_?(?:msg|message|description))": ?(?:\[\s*)?(?:\{\s*"|"(?!"|ok"))'
    r'|"(?:is)?error": ?true'
    r'|"(?:ok|success|status|result)": ?(?:false|"?0\b|"(?:fail|err|nok|notok|denied|request_denied))'
    r'|"(?:err(?:or)?_?(?:code|no)|(?:status_?)?code|ret)": ?"?(?!0\b|200\b)-?[0-9]'
    r'|\A\{\s*"(?:message|msg|reason)":[^:]*\Z'
    r'|: ?"?(?:40[13]|error|unauthori[sz]ed|invalid|missing)(?![a-z0-9])'
)
NAMES_TERMS = re.compile(
    r'"(?:accepts|price|amount|invoice|pay_?to|(?:payment|checkout|upgrade)_?url)"|\b(?:x402|usdc)\b'
)
CHALLENGES = re.compile(
    r"checking (?:your|the) (?:browser|site connection)|verify(?:ing)? (?:that )?you(?: are|.re) (?:a )?human"
    r"|are you a (?:ro)?bot|you.{1,6}re not a (?:ro)?bot|enable javascript and cookies"
    r"|(?:bot|human|browser) verification|client challenge"
)
KEEPS_US_OUT = re.compile(r"\b(?:ip|origin|country|region|user.agent|bots?)\b")
SAYS_STOPPED = re.compile(
    r"\b(?:account|site|website|app|application|deployment|service|server|project|workspace|domain)\b"
    r"(?: \S{1,80})?(?: (?:has|have|is|was|been|now|currently|temporarily|permanently)){0,3} "
    r"(?:suspended|disabled|stopped|paused|deleted|deactivated|shut down|discontinued)\b"
    r"(?! (?:for|in|from) your)"
    r"|\b(?:site|website|app|deployment|project|domain) (?:has )?"
    r"(?:expired|(?:exceeded|reached) its (?!rate))"
)
SAYS_WAKING = re.compile(
    r"\bwaking\b|\b(?:starting|spinning|warming|booting) up|cold.start|hibernat"
    r"|\bis (?:still )?(?:starting|booting|loading|sleeping|asleep)\b"
)
REFUSES_FOLDER = re.compile(r"directory (?:listing|browsing|index)|to not list the contents|403\.14")

SIGN_IN_HOST = re.compile(r"(?:login|signin|sso|auth|accounts?|idp?)\.")
SIGN_IN_PATH = re.compile(
    r"/(?:wp-|pf-|_)?(?:log[_-]?[io]n|sign[_-]?in|sso|saml2?|oidc|o?auth2?|authorize|authenticate"
    r"|sessions?/new)(?:\.\w{2,4})?(?:/|$)"
)
ENDPOINT_PATH = re.compile(r"/(?:mcp|sse)/?$")
SIGN_IN_QUERY = re.compile(r"(?:^|&)(?:response_type|samlrequest)=")
WAY_BACK = re.compile(r"(?:^|&)(?:rd|next|continue|(?:redirect|return|callback)\w{0,4})=")
