"""Certificates of any key and shape, for tests and benchmarks."""

import ssl
import tempfile
import uuid
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

_PEM = serialization.Encoding.PEM
_CURVES = {"p256": ec.SECP256R1(), "p384": ec.SECP384R1(), "p521": ec.SECP521R1()}
_USES = (
    "digital_signature content_commitment key_encipherment data_encipherment key_agreement"
    " key_cert_sign crl_sign encipher_only decipher_only"
)


class Issued(NamedTuple):
    certificate: x509.Certificate
    key: object

    @property
    def name(self):
        return next(iter(self.certificate.subject))

    @property
    def pem(self):
        return self.certificate.public_bytes(_PEM)

    @property
    def key_pem(self):
        return self.key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def usage(*uses):
    return x509.KeyUsage(**{use: use in uses for use in _USES.split()})


def _new_key(kind):
    if kind in _CURVES:
        return ec.generate_private_key(_CURVES[kind])
    return rsa.generate_private_key(65537, int(kind[3:]))


def issue(issuer=None, hosts=(), *, key="p256", name=None, days=(-1, 90), extensions=(), without=()):
    """A CA's unless it has `hosts`, and a root's unless it has an `issuer`. `key` may be p384 or rsa2048."""
    own = _new_key(key) if isinstance(key, str) else key
    subject = x509.Name(
        [name or x509.NameAttribute(x509.OID_COMMON_NAME, hosts[0] if hosts else uuid.uuid4().hex)]
    )
    signer = issuer.key if issuer else own
    usual = [
        x509.BasicConstraints(ca=not hosts, path_length=None),
        usage("digital_signature") if hosts else usage("key_cert_sign", "crl_sign"),
        x509.SubjectKeyIdentifier.from_public_key(own.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
        *([x509.SubjectAlternativeName(map(x509.DNSName, hosts))] if hosts else []),
    ]
    begins, ends = (datetime.now(UTC) + timedelta(days=day) for day in days)
    builder = x509.CertificateBuilder(
        issuer.certificate.subject if issuer else subject,
        subject,
        own.public_key(),
        x509.random_serial_number(),
        begins,
        ends,
    )
    for kind, extension in {type(each): each for each in (*usual, *extensions)}.items():
        if kind not in without:
            builder = builder.add_extension(extension, kind in (x509.BasicConstraints, x509.KeyUsage))
    digest = hashes.SHA384() if signer.key_size == 384 else hashes.SHA256()
    return Issued(builder.sign(signer, digest), own)


def presenting(*chain):
    """A server's context. The leaf comes first."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(chain[0].key_pem + b"".join(each.pem for each in chain))
        context.load_cert_chain(file.name)
    return context
