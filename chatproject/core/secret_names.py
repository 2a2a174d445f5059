"""Which variables, headers and options hold a secret, going by their names."""

import re

# Names are compared in lower case, with _ between their words.
_SECRET_NAME = re.compile(
    r"(key|token|secret|password|passwd|passphrase|passcode|mnemonic|credential|cookie)s?\d*(_|$)|(^|_)(pass|pwd|pw|pat)\d*(_|$)"
    r"|(^|_)(o?auth|authorization|authentication|bearer|pin|sig|signature|jwt|salt|creds?|session|session_?id)$"
)
_NAME_ABOUT_A_SECRET = re.compile(
    r"(^|_)(file|path|dir|type|mode|method|scheme|header|name|user|username|email|host|port|domain|region|provider"
    r"|scopes?|audience|issuer|algorithm|version|prefix|enabled|required|ttl|timeout|expiry|seconds|limit|length|size"
    r"|(project|space|issue|sort|primary|partition)_keys?)$|(^|_)(max|min|use|enable|disable|no)_"
)


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).strip("_").lower()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(plain_name(name))) and not _NAME_ABOUT_A_SECRET.search(plain_name(name))
