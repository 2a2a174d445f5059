"""What a model's tokens cost."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True, slots=True, kw_only=True)
class Prices:
    """For a million tokens. A cache's tokens cost the input price unless they have their own."""

    input_price: Decimal | None = None
    output_price: Decimal | None = None
    cached_input_price: Decimal | None = None
    cache_write_price: Decimal | None = None

    def cost_of(self, prompt: int, cached: int, written: int, completion: int) -> Decimal | None:
        """`prompt` includes the tokens that were read from the cache and written to it."""
        if self.input_price is None or self.output_price is None:
            return None
        cached_price = self.input_price if self.cached_input_price is None else self.cached_input_price
        write_price = self.input_price if self.cache_write_price is None else self.cache_write_price
        of_prompt = (prompt - cached - written) * self.input_price + cached * cached_price + written * write_price
        return (of_prompt + completion * self.output_price) / 10**6
