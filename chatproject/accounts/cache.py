import logging
import time
from functools import partialmethod
from typing import Any

from django.core.cache.backends.locmem import LocMemCache
from django.core.cache.backends.redis import RedisCache
from redis import RedisError

logger = logging.getLogger(__name__)

# A login takes a dozen calls, and each would wait out its timeout on a Redis that hangs.
RETRY_SECONDS = 10


class RedisOrLocalCache(RedisCache):
    """While Redis is down, each process counts failed logins for itself, so they stay both possible and throttled."""

    _retry_at = 0.0  # on the class, because Django makes an instance for each request

    def __init__(self, server: str, params: dict[str, Any]) -> None:
        super().__init__(server, params)
        self._local = LocMemCache("redis-is-down", params)

    def _call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        if time.monotonic() >= RedisOrLocalCache._retry_at:
            try:
                return getattr(super(), method)(*args, **kwargs)
            except RedisError as error:
                logger.warning("Redis is not answering, so this process throttles logins by itself: %s", error)
                RedisOrLocalCache._retry_at = time.monotonic() + RETRY_SECONDS
        return getattr(self._local, method)(*args, **kwargs)

    add = partialmethod(_call, "add")
    get = partialmethod(_call, "get")
    set = partialmethod(_call, "set")
    delete = partialmethod(_call, "delete")
