"""Signs a webhook as the Standard Webhooks specification describes."""

import base64
import hmac


def signed_headers(id: str, timestamp: int, body: bytes, keys: list[bytes]) -> dict[str, str]:
    """Return the headers that identify and sign one delivery. `timestamp` is the time of this try.

    Each key adds a signature, so that a receiver can move from an old key to a new one.
    """
    headers = {"Webhook-Id": id, "Webhook-Timestamp": str(timestamp)}
    signed = f"{id}.{timestamp}.".encode() + body
    if signatures := [f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in keys]:
        headers["Webhook-Signature"] = " ".join(signatures)
    return headers
