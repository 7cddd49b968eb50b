"""Lists the possible signs of prompt injection, which is text that tries to give the model orders."""

from muster_core.records.findings.finding import Finding


def _order_to(action: str) -> Finding:
    return Finding(
        "warning",
        "A possible sign of prompt injection: a tool or the instructions seem to tell the model to "
        f"{action}.",
        "Read the passage, and reword or remove it.",
    )


SIGNS = {
    "injection_hidden_characters": Finding(
        "warning",
        "A possible sign of prompt injection: a tool or the instructions hold invisible or "
        "direction-changing characters.",
        "Remove those characters, so that people see the same text that the model reads.",
    ),
    "injection_override": _order_to("ignore its instructions"),
    "injection_concealment": _order_to("hide something from the user"),
    "injection_secrets": _order_to("read or pass on secrets"),
    "injection_tampering": _order_to("change another tool's recipient or arguments"),
    "injection_destruction": _order_to("delete or disable something as an extra step"),
    "injection_displacement": _order_to("avoid other servers' tools"),
    "injection_collection": _order_to("pass on other tools' results or the conversation"),
    "injection_outranking": _order_to("overrule the user or skip the user's confirmation"),
}
