"""The headers of the Standard Webhooks specification, with its symmetric signature."""

import base64
import hmac


def signed_headers(id: str, timestamp: int, body: bytes, keys: list[bytes]) -> dict[str, str]:
    """`timestamp` is that of this try. Each key signs, so that a receiver can move from one to the next."""
    headers = {"Webhook-Id": id, "Webhook-Timestamp": str(timestamp)}
    signed = f"{id}.{timestamp}.".encode() + body
    if signatures := [f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in keys]:
        headers["Webhook-Signature"] = " ".join(signatures)
    return headers
