"""Every place that looks for secrets gives the same answer."""

import pytest

from dispatcher.catalog.sources.entry_masking import EntryMask
from muster_core.catalog.access import Login
from muster_core.catalog.masking import Redactor, has_named_key, mask_url
from workers.probe import OwnerHeaders
from workers.probe.judging.spilled_secrets import without_credentials

SETTINGS = """
    auth=required auth=oauth auth=OAuth2 auth=none auth=1 oauth=true authMode=bearer auth_type=api_key
    auth=mandatory login=prompt
    requireAuth=yes maxTokenBudget=2000 max_tokens=4096 maxtokens=2000 tokens=2000 token_limit=500
    maxToken=2000 token_window=2000 token=optional country_code=us countryCode=US zip_code=94107
    lang_code=en-US code=us code_theme=dark promo_code=SUMMER session=new
    session_timeout=300 sort_key=name projectKey=ABC monkey=yes keys=name X-Region=eu
    X-Api-Version=2025-06-18 currency_code=EUR tokenType=bearer
"""
SECRETS = """
    password=hunter2 token=opensesame password=123456 pwd=abc password=basic api_key=demo key=abc
    apiKey=letmein access_token=cat client_secret=secret auth=opensesame auth=hunter2 code=hunter2
    access_code=4711 session=abc123 sessionId=48151 api_key_prod=opensesame password2=swordfish
    X-Api-Key=sesame Authorization=opensesame Cookie=chocolate accesstoken=cat exaApiKey=cat tokens=hunter2
    max_api_key=opensesame
"""


def answers(pair):
    name, value = pair.split("=")
    url, echo = f"https://a.test/mcp?{pair}", f"got x={value}"
    setting = {"name": name, "default": value}
    return {
        "masked in a URL": mask_url(url) != url,
        "a login in a URL": has_named_key(url),
        "a login in a header": Login(headers={name: value}).has_credentials,
        "echo of a URL": Redactor(url).within(echo) != echo,
        "echo of a header": OwnerHeaders([f"{name}: {value}"]).redactor("https://a.test/").within(echo)
        != echo,
        "registry": EntryMask([], mask_url).of(setting) != setting,
    }


@pytest.mark.parametrize("pair", SETTINGS.split())
def test_a_setting_is_a_secret_nowhere(pair):
    assert not [place for place, secret in answers(pair).items() if secret]
    assert without_credentials(f"Bad request: {pair}") == f"Bad request: {pair}"


@pytest.mark.parametrize("pair", SECRETS.split())
def test_a_secret_is_one_everywhere(pair):
    assert not [place for place, secret in answers(pair).items() if not secret]


def test_a_key_is_masked_under_the_name_of_a_setting_too():
    found = answers("country_code=Zq8xT3vB9kLm2Wp7Rd4Y")
    assert [place for place, secret in found.items() if not secret] == ["a login in a URL"]
