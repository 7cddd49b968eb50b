"""What a refusal says in words of its own, in lower case. No two servers word one alike."""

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
_KEY = (
    r"(?:api|access|auth|secret|license|subscription)[ _-]?(?:key|token)|\b(?:key|token|jwt|bearer)\b"
    r"|credential|authori[sz]ation|authenticat"
)
_LACK = r"missing|required|requires|invalid|incorrect|wrong|expired|\bno\b|\bbad\b|provide|supply|need|must"

NAMES_HOST_CHECK = re.compile(
    r"invalid host ?(?:header|name)|dns[ -]rebinding|allowed[_ -]?hosts|disallowedhost|blocked hosts?:"
    r"|access is only allowed at |misdirected request"
)
"""Plain enough to be believed on a web page, or in a 5xx."""
REJECTS_HOST = re.compile(
    rf"\b(?:{_BAD}|rejected|illegal|wrong|unsupported|non-local)"
    rf"[ _](?:request |origin or |value for )?'?{_HOST}\b"
    rf"|\b{_HOST}(?:\b|_){_GAP}(?:{_NOT_ALLOWED}|{_BAD}|mismatch|(?:validation|check) fail|denied|rejected)"
    r"|only (?:\w+ ){0,3}(?:localhost|loopback)|localhost only"
)
ASKS_FOR_CREDENTIALS = re.compile(
    rf"(?:{_LACK}){_GAP}(?:{_KEY})|(?:{_KEY}){_GAP}(?:{_LACK}|not (?:found|set|valid|present)|fail)"
    r"|unauthori[sz]ed|unauthenticated|not[ _]authenticated|not (?:logged|signed) in|insufficient[ _]scope"
    r"|(?:please|must|to) (?:log|sign) ?in|(?:log|sign)[ _-]?in[ _]required|auth[ _]required"
)
NOT_ABOUT_OURS = re.compile(
    r"session|pars(?:e|ing)|json input|in json|unexpected token|csrf|cursor|environment|\benv\b|upstream"
    r"|not configured|missing authentication token|required key|missing key '|progress"
)
"""A token or key that a visitor cannot supply. API Gateway misses a token on routes that do not exist."""
REPORTS_FAILURE = re.compile(
    r'"(?:errors?|detail)": ?[{\["]|"(?:ok|success)": ?false|: ?"?(?:40[13]|error)\b'
)
NAMES_TERMS = re.compile(r'"(?:accepts|price|amount|invoice|pay_?to|(?:payment|checkout|upgrade)_?url)"')
KEEPS_US_OUT = re.compile(r"\b(?:ip|origin|country|region|user.agent|bots?)\b")
SAYS_STOPPED = re.compile(
    r"\b(?:account|site|website|app|application|deployment|service|project|domain)\b(?: \w+){0,3} "
    r"(?:suspended|disabled|stopped|paused|deleted|deactivated)\b(?! (?:for|in|from) your)"
)
REFUSES_FOLDER = re.compile(r"directory (?:listing|browsing|index)|to not list the contents|403\.14")

SIGN_IN_HOST = re.compile(r"(?:login|signin|sso|auth|accounts?|idp?)\.")
SIGN_IN_PATH = re.compile(r"/(?:log[_-]?[io]n|sign[_-]?in|sso|auth|authorize|wp-login)(?:\.\w{2,4})?/?$")
SIGN_IN_QUERY = re.compile(r"(?:^|&)(?:response_type|samlrequest)=")
