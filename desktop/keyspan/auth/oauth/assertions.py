"""Signed client assertions (private_key_jwt)."""

from collections.abc import Awaitable, Callable

from authlib.oauth2.rfc7523 import private_key_jwt_sign
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from joserfc import jwk

from keyspan.errors import Problem

_CURVES = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}
_LIFETIME_SECONDS = 120


def algorithm(pem: str) -> str:
    """Return the JWS algorithm for a private key, or raise a Problem if it cannot be used."""
    try:
        key = load_pem_private_key(pem.encode(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if isinstance(key, rsa.RSAPrivateKey):
        return "RS256"
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in _CURVES:
        return _CURVES[key.curve.name]
    raise Problem(
        "That is not a private key that Keyspan can use.", "Give an RSA or EC key as PEM, with no passphrase."
    )


def signer(client_id: str, pem: str) -> Callable[[str], Awaitable[str]]:
    """Return a function that signs an assertion for an audience."""
    name = algorithm(pem)
    key = jwk.RSAKey.import_key(pem) if name == "RS256" else jwk.ECKey.import_key(pem)

    async def sign(audience: str) -> str:
        return str(private_key_jwt_sign(key, client_id, audience, alg=name, expires_in=_LIFETIME_SECONDS))

    return sign
