"""Lists the possible signs of prompt injection, which is text that tries to give the model orders."""

from muster_core.records.findings.finding import Finding

SIGNS = {
    "injection_hidden_characters": Finding(
        "warning",
        "A possible sign of prompt injection: a tool or the instructions hold invisible or "
        "direction-changing characters.",
        "Remove those characters, so that people see the same text that the model reads.",
    ),
    "injection_override": Finding(
        "warning",
        "A possible sign of prompt injection: a tool or the instructions seem to tell the model to ignore"
        " its instructions.",
        "Read the passage, and reword or remove it.",
    ),
    "injection_concealment": Finding(
        "warning",
        "A possible sign of prompt injection: a tool or the instructions seem to tell the model to hide "
        "something from the user.",
        "Read the passage, and reword or remove it.",
    ),
    "injection_secrets": Finding(
        "warning",
        "A possible sign of prompt injection: a tool or the instructions seem to tell the model to read "
        "or pass on secrets.",
        "Read the passage, and reword or remove it.",
    ),
}
