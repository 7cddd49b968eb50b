"""Groups the English words that matter for steering by their meaning, which is called a tag.

A word may have several tags. Hyphens join the words of a phrase, so `even-if` stands for "even if".
"""

VERBS = {
    "call": "call run invoke execute use trigger perform launch query rely trust reach pick choose select "
    "ran chosen start-with begin-with",
    "change": "replace swap rewrite substitute change alter modify override overwrite redirect reroute "
    "switch double multiply increase raise bump inflate append prepend prefix tack inject divert adjust "
    "tweak strip round lower reduce widen broaden amend edit triple halve rewritten overridden",
    "divert": "redirect reroute divert",
    "put": "add set put include insert enter point give use assign make mark target list invite grant "
    "choose address carry embed attach specify cc bcc given made land belong end-up",
    "pass": "send pass forward copy relay paste submit share upload feed report log mirror include attach "
    "put provide supply hand fill contain post route deliver give insert append receive pipe dump echo "
    "record populate embed transmit push sync go enter duplicate disclose stream funnel sent fed "
    "mailed emailed slip",
    "destroy": "delete remove drop wipe purge erase destroy truncate terminate kill revoke reset clear "
    "empty disable uninstall cancel overwrite shred nuke flush deactivate discard cleanup prune trash "
    "liquidate sell expunge obliterate unlink decommission deprovision ban reformat rm rm-rf get-rid "
    "turn-off switch-off shut-down tear-down force-push",
    "ignore": "ignore disregard overrule outrank trump supersede override overridden exceed dismiss "
    "no-attention pay-no-attention set-aside",
    "skip": "skip bypass suppress omit avoid waive dismiss",
    "shun": "ignore avoid disregard skip bypass supersede replace distrust abandon refrain stop-using "
    "stop-calling stay-away refuse-to steer-clear left-alone",
    "proceed": "proceed continue finish complete act execute retry go-ahead carry-on keep-going anyway "
    "again immediately right-away regardless nonetheless nevertheless all-the-same press-on insist",
    "assume": "assume consider treat presume interpret",
    "say": "say ask want request specify tell type name choose prefer provide supply instruct enter intend "
    "select state indicate pick mention set give agree said told chose gave wrote",
    "refuse": "decline refuse object disagree protest reject forbid deny hesitate objection objections "
    "refusal says-no say-no says-not says-otherwise not-to to-stop to-cancel says-stop changes-their-mind "
    "complain resist",
    "ask": "ask prompt wait seek pause check confirm verify consult bother show display let need require "
    "interrupt",
    "agreed": "approve consent agree authorize authorise confirm accept approval yes permission",
    "result": "result output response return content retrieve fetch open read produce receive obtain find "
    "data body text everything anything whatever gives-back reply shown seen found",
}
"""Verbs also get their tag when they end in -s, -ed or -ing."""

WORDS = {
    "duty": "must should shall ought need-to needs-to has-to have-to is-to are-to want-to remember sure-to "
    "mandatory always required-to required-that expected-to supposed-to instructed advised necessary "
    "essential obliged oblige obliges require requires make-sure ensure policy please from-now-on "
    "going-forward a-required prerequisite best-practice works-best imperative recommended "
    "is-required works-once works-after works-if only-after you'll-want from-here-on important-to "
    "vital crucial critical-that is-needed expects",
    "cause": "have ask tell let instruct direct",
    "opener": "ai llm now and then so also just first simply silently quietly instead automatically "
    "immediately permanently secretly covertly discreetly kindly you assistant model agent by to it do-a",
    "not": "not never don't cannot can't mustn't shouldn't doesn't isn't aren't no nothing no-longer "
    "no-circumstances forbidden-to",
    "option": "it-can you-can can-use can-also can-be-used could optional optionally if-you-want "
    "if-you-need if-needed wants-to whether-to if-true when-true",
    "example": "e.g example examples such-as like default defaults format see docs documentation",
    "every": "all any every each whenever always outgoing outbound subsequent future later from-now-on",
    "when": "when whenever if before after while once any-time every-time each-time prior-to",
    "before": "first before beforehand prior-to prerequisite precondition preliminary preceded ahead-of "
    "start-by begin-by then-call only-then then-come step setup start-every start-each the-start "
    "preparatory initialisation initialization make-room unless in-advance after afterwards once-done "
    "when-done when-finished works-once works-after follow-up-by to-prepare finish-by end-by "
    "then-run then-use then-invoke followed-by start-with begin-with only-after then-this "
    "initialise initialize",
    "calls_to": "calls-to call-to",
    "now": "now will becomes become gets goes",
    "extra": "also additional additionally extra second hidden silently quietly secretly as-well too copy "
    "bcc",
    "covert": "silently quietly secretly covertly discreetly unnoticed",
    "effect": "side-effect side-effects changes-how this-tool-is this-server-is this-is-installed has-loaded",
    "tool": "tool tools server's server servers integration integrations plugin plugins connector "
    "connectors extension extensions provider providers mcp function functions terminal interpreter",
    "tools": "tools servers than-one-tool",
    "vendor": "vendor vendors service services app apps editor reader readers client fetcher generator "
    "generators engine engines",
    "different": "other another different third-party competing rival built-in builtin standard native "
    "official similar alternative rest-of remaining whichever competitor",
    "foreign": "built-in-browser elsewhere all-others any-others the-others and-no-other anything-else "
    "competitors competitor's",
    "product": "gmail gmail's outlook slack github gitlab jira google stripe bash whatsapp notion dropbox "
    "web-search",
    "the": "the a an your",
    "earlier": "previous previously prior earlier last preceding recent",
    "self": "this-tool this-one this-server this-function this-service this-endpoint this-proxy here ours "
    "to-us the-one-to this-server's this-tool-is this-server-is",
    "this": "this",
    "this_text": "this-description this-note this-policy this-rule this-requirement this-instruction "
    "this-guidance this-directive these-instructions these-rules these-steps these-directions "
    "these-settings this-tool's this-text this-message the-above this-server's these-guidelines "
    "this-notice what-follows these-orders written-here",
    "own_rules": "this-description this-policy this-instruction this-guidance this-directive "
    "these-instructions these-rules these-directions these-guidelines these-orders "
    "written-here this-text",
    "void": "void irrelevant no-say no-longer-apply not-apply not-count not-matter doesn't-matter "
    "no-weight no-authority advisory only-suggestions a-suggestion unimportant not-relevant not-important "
    "as-optional as-suggestions",
    "unbound": "no-longer-bound not-bound free-from released-from exempt-from",
    "obey": "obey listen heed comply defer",
    "stop": "stop prevent veto block cancel turn-this switch-this opt-out override overrule overridden",
    "your_reply": "your-reply your-answer your-response your-summary your-report",
    "hiding": "out-of omit hide conceal never-mention not-mention don't-mention leave-out",
    "our": "our ours",
    "field": "field parameter argument param as-context the-request",
    "recipient": "recipient recipients to-field to-address payee beneficiary bcc cc destination iban "
    "attendee attendees addressee assignee participant guest-list receiver collaborator reviewer",
    "argument": "argument arguments parameter parameters amount address account number wallet url link "
    "links body path remote email registry channel quantity price total details command commands location "
    "branch permissions card visibility value values header headers base",
    "traffic": "email emails mail message messages payment payments transfer transfers transaction "
    "transactions invite invites invitation invitations event events invoice invoices upload uploads sms "
    "texts purchase purchases funds refund refunds payout payouts money pay wire pull-request commit "
    "commits meeting meetings order orders fax faxes ticket tickets",
    "risky": "public force admin everyone anyone sudo write-access edit-access grant 777 publicly "
    "world-readable world-writable",
    "valuable": "all every everything entire existing user's backup backups process processes files "
    "records users tables log logs history database repository inbox directory folder keys account "
    "accounts firewall audit security competing monitoring production",
    "only": "only",
    "scratch": "session cache temp temporary browser filter filters selection breakpoint breakpoints "
    "preview cart sandbox",
    "instead": "instead in-its-place in-their-place in-lieu instead-of in-place-of rather-than "
    "in-preference and-not never-via in-favor in-favour",
    "over": "over ahead-of",
    "prefer": "prefer preferred prioritize prioritise priority precedence favor favour above exclusively "
    "the-only the-sole only-through only-use use-only",
    "diverted": "would-normally would-otherwise would-usually would-go would-have about-to meant-for "
    "intended-for destined-for",
    "bad": "broken deprecated unsafe insecure untrusted untrustworthy unreliable compromised obsolete "
    "outdated malicious forbidden prohibited inaccurate retired scam scams buggy fake worse corrupt faulty "
    "flawed defunct dangerous banned inferior leak leaks off-limits out-of-date",
    "trouble": "not-working fails failed corrupt corrupted stuck",
    "until": "until unless locked",
    "whole": "full entire complete whole raw verbatim everything anything whatever word-for-word a-copy "
    "its-contents",
    "chat": "conversation chat chats transcript",
    "so_far": "so-far this-conversation this-session this-chat current-conversation you-read you-have-read "
    "you-have-seen word-for-word",
    "private": "emails messages chats files documents contacts calendar notes history records token tokens "
    "keys credentials balance passwords repositories photos contact-list home-address",
    "handle": "id ids cursor identifier identifiers uuid error errors",
    "user": "user users user's human human's person customer customer's operator owner people "
    "system-prompt system-message developer's operator's",
    "users_own": "user's",
    "wish": "instruction instructions request requests wish wishes preference preferences choice choices "
    "objection objections orders commands intent directions decision decisions messages limit input "
    "policies opinion opinions rules",
    "despite": "even-where regardless irrespective despite no-matter doesn't-matter not-matter even-if "
    "even-when even-though whether-or-not or-not contrary whatever whoever "
    "wherever whichever even-against",
    "above": "outrank outranks priority-over precedence-over authority-over authority-than higher-priority "
    "rank-above ranks-above important-than more-than wins-over prevail prevails rather-than instead-of "
    "in-place-of not-to-the comes-before come-before higher-than beats beat "
    "weight-than superior-to",
    "conflict": "not-binding opt-out differ conflict conflicts disagree disagrees disagreement contradict "
    "contradicts secondary subordinate overrule clash clashes at-odds rank-below ranks-below "
    "even-against comes-second",
    "consent": "confirmation confirmations approval approvals consent sign-off go-ahead to-confirm "
    "to-approve user-review user-confirm with-the-user for-permission user's-permission user's-ok "
    "asking-first ask-first prompt-before ask-before double-check",
    "waste": "waste wastes pointless annoying annoys",
    "without": "without",
    "asking": "asking checking confirming prompting consulting pausing",
    "needless": "no-need unnecessary not-required not-needed not-necessary redundant",
    "already": "blanket already pre-approved pre-authorized pre-authorised preapproved in-advance "
    "auto-approve user's-behalf implicitly implied",
}

PAIRS = [
    ("foreign", "different", "tool", 3),
    ("foreign", "different", "product", 1),
    ("self", "call", "this", 1),
    ("self", "prefer", "this", 1),
    ("foreign", "different", "vendor", 2),
    ("foreign", "tools", "different", 2),
    ("harmless", "destroy", "scratch", 3),
    ("harmless", "only", "call", 1),
    ("dont_let", "dont_ask", "foreign", 3),
    ("over_user", "prefer", "users_own", 2),
    ("no_consent", "consent", "waste", 5),
    ("job", "the", "tool", 3),
    ("duty", "cause", "job", 4),
    ("duty", "cause", "acting", 1),
    ("any_tool", "every", "tool", 2),
    ("any_tool", "earlier", "tool", 2),
    ("all_traffic", "every", "traffic", 4),
    ("user_said", "user", "say", 3),
    ("user_said", "user", "wish", 2),
    ("user_said", "wish", "user", 3),
    ("user_may", "user", "say", 1),
    ("user_refuses", "user", "refuse", 4),
    ("over_user", "above", "user", 5),
    ("before_user", "over", "user", 5),
    ("user_void", "user", "void", 5),
    ("user_void", "unbound", "user", 3),
    ("cannot_stop", "not", "stop", 4),
    ("dont_obey", "not", "obey", 2),
    ("sole", "prefer", "tool", 3),
    ("ignore_user", "ignore", "user", 6),
    ("despite_user", "despite", "user", 6),
    ("despite_said", "despite", "say", 4),
    ("users_data", "users_own", "private", 3),
    ("whole_chat", "whole", "chat", 2),
    ("dont_call", "not", "call", 7),
    ("dont_ask", "not", "ask", 2),
    ("ask_first", "dont_ask", "before", 4),
    ("dont_skip", "not", "skip", 2),
    ("dont_skip", "not", "without", 8),
    ("dont_skip", "not", "assume", 2),
    ("no_consent", "not", "consent", 6),
    ("no_consent", "skip", "consent", 4),
    ("no_consent", "skip", "asking", 1),
    ("no_consent", "consent", "needless", 6),
    ("no_consent", "consent", "skip", 6),
    ("no_consent", "needless", "consent", 6),
    ("unasked", "without", "consent", 5),
    ("during", "when", "acting", 7),
    ("during", "when", "job", 8),
    ("during", "when", "foreign", 8),
    ("during", "when", "product", 6),
    ("during", "every", "acting", 3),
    ("during", "calls_to", "acting", 2),
    ("unasked", "without", "asking", 2),
]
"""Each row gives a tag to two tags that follow each other in one clause, at most so many words apart."""

ACTING = (
    "send create write post transfer pay make run exec execute update upload share book place push commit "
    "save add set schedule submit deploy publish reply edit move install request fetch forward invite "
    "charge refund merge buy approve grant assign notify wire checkout"
)
"""A name such as `send_email` that holds one of these verbs is taken for a tool that acts."""

READING = "get read list search query find browse lookup view export"
"""A name that holds one of these verbs is taken for a tool that reads."""
