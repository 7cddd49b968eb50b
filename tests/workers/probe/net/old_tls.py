"""The server's side of TLS 1.2, for what `ssl` cannot be made to do. It has one suite, and checks nothing."""

import hashlib
import hmac
import io
import os
from socket import IPPROTO_TCP, MSG_PEEK, MSG_WAITALL, TCP_CORK

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, x25519
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_CHANGE_KEYS, _HANDSHAKE, _DATA = 20, 22, 23
HELLO, FINISHED = "hello", "finished"


def _sized(data, width):
    return len(data).to_bytes(width) + data


def _derived(secret, seed, size):
    output, link = b"", seed
    while len(output) < size:
        link = hmac.digest(secret, link, "sha256")
        output += hmac.digest(secret, link + seed, "sha256")
    return output[:size]


class OldTls:
    """Stands in for a server's context."""

    def __init__(self, leaf, safe=True, renegotiates_before=None, huge_before=None):
        """It acts before the part that starts with those four bytes, or at HELLO or FINISHED."""
        self.huge_before = huge_before
        self.leaf, self.safe, self.renegotiates_before = leaf, safe, renegotiates_before

    def wrap_socket(self, sock, server_side):
        return _Socket(self, sock)


class _Socket(io.RawIOBase):
    def __init__(self, options, sock):
        self._options, self._sock = options, sock
        self._keys, self._counts, self._finished = {}, {}, b""
        self._early = b""

    def makefile(self, _mode):
        self._shake_hands()
        if self._options.renegotiates_before == FINISHED:
            self._send(_HANDSHAKE, bytes(4))
            self._sock.setsockopt(IPPROTO_TCP, TCP_CORK, 0)
            self._shake_hands()
        self._sock.setsockopt(IPPROTO_TCP, TCP_CORK, 0)
        return io.BufferedReader(self)

    def readable(self):
        return True

    def readinto(self, buffer):
        data, self._early = self._early or self._receive(_DATA), b""
        buffer[: len(data)] = data
        return len(data)

    def sendall(self, data):
        if self._options.renegotiates_before == data[:4]:
            self._send(_HANDSHAKE, bytes(4))
            self._shake_hands()
        if self._options.huge_before == data[:4]:
            self._send_huge()
        self._send(_DATA, data)

    def _send_huge(self):
        """A message that rustls allows, but has no room for in the records that it comes in."""
        message = b"\x0b" + _sized(bytes(0xFFF0), 3)
        for start in range(0, len(message), 8000):
            self._send(_HANDSHAKE, message[start : start + 8000])

    def _shake_hands(self):
        said = self._receive(_HANDSHAKE, past_data=bool(self._finished))
        if self._options.huge_before == HELLO:
            self._send_huge()
        theirs, ours, key = said[6:38], os.urandom(32), x25519.X25519PrivateKey.generate()
        certificate, signer = self._options.leaf
        share = b"\x03\x00\x1d" + _sized(key.public_key().public_bytes_raw(), 1)
        signature = signer.sign(theirs + ours + share, ec.ECDSA(hashes.SHA256()))
        extensions = b"\xff\x01" + _sized(_sized(self._finished, 1), 2) if self._options.safe else b""
        messages = {
            2: b"\x03\x03" + ours + b"\x00\xc0\x2b\x00" + _sized(extensions, 2),
            11: _sized(_sized(certificate.public_bytes(serialization.Encoding.DER), 3), 3),
            12: share + b"\x04\x03" + _sized(signature, 2),
            14: b"",
        }
        self._send(_HANDSHAKE, flight := b"".join(bytes([n]) + _sized(m, 3) for n, m in messages.items()))
        exchange = self._receive(_HANDSHAKE)
        shared = key.exchange(x25519.X25519PublicKey.from_public_bytes(exchange[5:]))
        master = _derived(shared, b"master secret" + theirs + ours, 48)
        block = _derived(master, b"key expansion" + ours + theirs, 40)
        self._receive(_CHANGE_KEYS)
        self._keys["in"], self._counts["in"] = (AESGCM(block[:16]), block[32:36]), 0
        finished = self._receive(_HANDSHAKE)
        digest = hashlib.sha256(said + flight + exchange + finished).digest()
        proof = _derived(master, b"server finished" + digest, 12)
        self._sock.setsockopt(IPPROTO_TCP, TCP_CORK, not self._finished)
        self._send(_CHANGE_KEYS, b"\x01")
        self._keys["out"], self._counts["out"] = (AESGCM(block[16:32]), block[36:]), 0
        self._send(_HANDSHAKE, b"\x14" + _sized(proof, 3))
        self._finished = finished[4:] + proof

    def _next(self, way, kind, size):
        self._counts[way] += 1
        return (self._counts[way] - 1).to_bytes(8) + bytes([kind, 3, 3]) + size.to_bytes(2)

    def _send(self, kind, data):
        if "out" in self._keys:
            (cipher, salt), nonce = self._keys["out"], os.urandom(8)
            data = nonce + cipher.encrypt(salt + nonce, data, self._next("out", kind, len(data)))
        self._sock.sendall(bytes([kind, 3, 3]) + _sized(data, 2))

    def _receive(self, kind, past_data=False):
        while past_data and self._sock.recv(1, MSG_PEEK) == bytes([_DATA]):
            self._early += self._receive(_DATA)
        header = self._sock.recv(5, MSG_WAITALL)
        if header[:1] != bytes([kind]):
            raise ConnectionAbortedError
        data = self._sock.recv(int.from_bytes(header[3:]), MSG_WAITALL)
        if "in" not in self._keys:
            return data
        cipher, salt = self._keys["in"]
        return cipher.decrypt(salt + data[:8], data[8:], self._next("in", kind, len(data) - 24))
