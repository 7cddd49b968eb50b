"""A server that wants a login. In its challenge and documents, ORIGIN stands for its own."""

import json

from tests.workers.probe.wire import reply

RESOURCE = "/.well-known/oauth-protected-resource"
SERVER = "/.well-known/oauth-authorization-server"


def sound(resource="ORIGIN/mcp", servers=("ORIGIN",), **changes):
    """Faultless metadata, but for the changes. None leaves a field out."""
    server = {
        "issuer": "ORIGIN",
        "authorization_endpoint": "ORIGIN/authorize",
        "token_endpoint": "ORIGIN/token",
        "registration_endpoint": "ORIGIN/register",
        "response_types_supported": ["code"],
        "client_id_metadata_document_supported": True,
        "code_challenge_methods_supported": ["S256"],
    } | changes
    return {
        RESOURCE: {"resource": resource, "authorization_servers": servers},
        SERVER: {name: value for name, value in server.items() if value is not None},
    }


def login(documents, challenge="Bearer"):
    """A document in bytes is the whole reply."""

    def answer(request):
        origin = f"http://{request.headers['Host']}"
        if request.verb == "POST":
            headers = {"WWW-Authenticate": challenge.replace("ORIGIN", origin)} if challenge else {}
            return reply(status=401, headers=headers)
        document = documents.get(request.path, reply(status=404))
        if isinstance(document, bytes):
            return document
        return reply(json.dumps(document).replace("ORIGIN", origin).encode())

    return answer
