"""Prints the Kubernetes secret of the region whose join token is in MUSTER_JOIN.

The workers need only the token. KEDA cannot read a token, so the secret also spells out how KEDA reaches the
region's queues through the gateway. Run this in a worker's image, on a machine that can reach the centre.
"""

import json
import os
import sys
from contextlib import closing

from muster_core.errors import MusterError
from muster_core.joining.token import JoinToken
from workers.joining import GatewayStore


def secret_for(token: JoinToken) -> dict[str, object]:
    with closing(GatewayStore(token)) as gateway:
        user = gateway.welcome().redis_user
    values = {
        "MUSTER_JOIN": token.as_text(),
        "KEDA_REDIS_ADDRESS": token.address,
        "KEDA_REDIS_USERNAME": user,
        "KEDA_REDIS_PASSWORD": token.secret,
        "KEDA_REDIS_TLS": "enable",
        "KEDA_REDIS_CA": token.certificate_pem,
    }
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "muster"}, "stringData": values}


if not (given := os.environ.get("MUSTER_JOIN")):
    sys.exit("Error: Set MUSTER_JOIN to the token that `muster regions add NAME` prints at the centre.")
try:
    print(json.dumps(secret_for(JoinToken.read(given))))
except MusterError as error:
    sys.exit(f"Error: {error}")
