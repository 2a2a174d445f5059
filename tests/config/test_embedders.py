import pytest
from django.core.management import CommandError

from agents.models import Embedder, KnowledgeBase

ENTRY = {"name": "vectors", "base_url": "https://llm.example.com/v1", "model": "m", "query_prefix": "query:"}


def test_a_dump_loads_back_and_holds_no_key(load, dump):
    embedders = [ENTRY | {"api_key": "hush4f1c"}, {"name": "small", "provider": "local"}]
    load({"embedders": embedders, "knowledge": [{"name": "handbook", "embedder": "vectors"}]})
    dumped = dump()
    load(dumped)
    embedder = KnowledgeBase.objects.get().embedder
    assert (embedder.api_key, embedder.query_prefix) == ("hush4f1c", "query:")
    assert dump() == dumped and "hush4f1c" not in dumped


def test_the_key_is_dropped_when_the_address_changes(load):
    load({"embedders": [ENTRY | {"api_key": "hush4f1c"}]})
    assert "dropped" in load({"embedders": [ENTRY | {"base_url": "https://other.example.com/v1"}]})
    assert Embedder.objects.get().api_key == ""


def test_an_unknown_embedder_is_named(load):
    with pytest.raises(CommandError, match="Did you mean “vectors”"):
        load({"embedders": [ENTRY], "knowledge": [{"name": "handbook", "embedder": "vector"}]})
