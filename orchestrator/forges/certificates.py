"""Which certificate authorities a forge may use."""

import os
import ssl
from functools import cache

import certifi


def trusted() -> ssl.SSLContext:
    """The system's, where a company installs its own, or those that SSL_CERT_FILE and SSL_CERT_DIR name."""
    return _context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _context(file: str | None, folder: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context()  # OpenSSL reads the two variables itself.
    if not (file or folder):
        context.load_verify_locations(certifi.where())  # Some builds of Python cannot find the system's.
    return context
