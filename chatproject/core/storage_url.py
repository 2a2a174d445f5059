"""STORAGE_URL, which names a bucket and the key to it. No error quotes it, since any part may be a misplaced secret."""

import re
from importlib.util import find_spec
from urllib.parse import parse_qsl, unquote

from django.core.exceptions import ImproperlyConfigured

# Not urlsplit, which ends the host at the first "/", "?" or "#". Half of Amazon's secrets hold a "/".
_URL = re.compile(
    r"(?P<scheme>(?i:https?))://(?P<key>[^:]+):(?P<secret>.+)@"
    r"(?P<host>(?:\w[\w-]*(?:\.\w[\w-]*)*|\[[0-9A-Fa-f:]+\])(?::(?P<port>\d+))?)"
    r"/(?P<bucket>[\w.-]+)(?P<folder>(?:/[\w-][\w.-]*)*)/?(?:\?(?P<options>[^@]*))?",
    re.ASCII,
)
_OPTIONS = {"region": r"[A-Za-z0-9-]+", "addressing": "path|virtual"}


def bucket_options(url: str) -> dict[str, str]:
    """As django-storages names them, and empty without a URL. Django's debug page masks the two keys by these names."""
    if not url:
        return {}
    if url[0] in "\"'“‘":
        raise ImproperlyConfigured("STORAGE_URL begins with a quote. Leave the quotes out.")
    if re.search(r"[^!-~]", url):
        raise ImproperlyConfigured("STORAGE_URL holds a space, or a character that is not ASCII. Write a space as %20.")
    parts = _URL.fullmatch(url)
    if not parts or int(parts["port"] or 0) > 65535:
        raise ImproperlyConfigured(
            "STORAGE_URL must have the form https://ACCESS_KEY:SECRET_KEY@HOST/BUCKET. A /FOLDER may follow."
        )
    if "_" in parts["host"]:
        raise ImproperlyConfigured("boto3 needs a STORAGE_URL whose host has no _ in its name. Give it another name.")
    key, secret = unquote(parts["key"]), unquote(parts["secret"])
    if re.search(r"[^ -~]", key + secret):
        raise ImproperlyConfigured("In the keys of STORAGE_URL, write a % as %25.")
    options = dict(parse_qsl(parts["options"] or "", keep_blank_values=True))
    if not all(name in _OPTIONS and re.fullmatch(_OPTIONS[name], value) for name, value in options.items()):
        raise ImproperlyConfigured("After its “?”, STORAGE_URL takes only region=NAME and addressing=virtual.")
    if not (find_spec("storages") and find_spec("boto3")):
        raise ImproperlyConfigured(
            "STORAGE_URL needs the s3 extra. In a clone, run: pip install -r requirements-s3.txt"
        )
    return {
        "endpoint_url": f"{parts['scheme']}://{parts['host']}".lower(),
        "access_key": key,
        "secret_key": secret,
        "bucket_name": parts["bucket"],
        "location": parts["folder"].removeprefix("/"),
        "region_name": options.get("region", "us-east-1"),
        "addressing_style": options.get("addressing", "path"),
    }
