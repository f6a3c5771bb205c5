import time
from decimal import Decimal
from email.utils import formatdate

import pytest

from ponder.models.catalog import Catalog, Target
from ponder.models.failures import retry_after
from ponder.records.tokens import TokenUsage
from ponder.settings import Config
from ponder_service.local.models.weights import choose_files


def resolve(name, **models):
    return Catalog(Config(models=models), serve_local=None).resolve(Target(name))


@pytest.mark.parametrize("name", ["openai/made-up", "anthropic/claude-made-up"])
def test_an_unlisted_model_has_no_price(name):
    assert resolve(name).price is None


def test_a_listed_model_has_a_price_and_a_window():
    model = resolve("gpt-4o")
    assert model.price.at_most(1_000_000, 0) >= Decimal("2.5")
    assert (model.context_tokens, model.dialect) == (128_000, "strict")


def test_cached_tokens_cost_what_the_operator_says():
    prices = {"input_usd_per_mtok": 1, "output_usd_per_mtok": 2, "cached_input_usd_per_mtok": 0.1}
    price = resolve("main", main={"model": "openai/x", **prices}).price
    assert price.cost(TokenUsage(1000, 50, 600, 10), None) == Decimal("0.00056")


def test_retry_after_is_read_in_each_form_and_capped():
    assert retry_after({"Retry-After": "7"}) == 7
    assert retry_after({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert 200 < retry_after({"retry-after": formatdate(time.time() + 600, usegmt=True)}) <= 600
    assert retry_after({"retry-after": "99999999"}) == 3600
    assert retry_after({"retry-after": "soon"}) == retry_after({}) == 0


FILES = [
    *("README.md", "mmproj-Q4_K_M.gguf", "m-Q8_0.gguf", "m-IQ4_XS.gguf"),
    *("m-Q4_K_M-00002-of-00002.gguf", "m-Q4_K_M-00001-of-00002.gguf"),
]


def test_a_repositorys_file_is_chosen_by_name_by_quantisation_or_by_preference():
    assert choose_files(FILES, "m-IQ4_XS.gguf", None) == ["m-IQ4_XS.gguf"]
    assert choose_files(FILES, None, "q8_0") == ["m-Q8_0.gguf"]
    assert choose_files(FILES, None, None) == sorted(FILES[-2:])
    assert choose_files(FILES, "mmproj-Q4_K_M.gguf", None) == ["mmproj-Q4_K_M.gguf"]
    assert choose_files(["only.gguf"], None, None) == ["only.gguf"]
    with pytest.raises(LookupError, match=r"m-Q8_0\.gguf"):
        choose_files(FILES, None, "Q2_K")
