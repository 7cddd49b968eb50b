# ruff: noqa: RUF001, E501
import msgspec
import pytest

from muster_core.method.tool_facts import facts_of

# The fewest and the most tokens that the six tokenizers of docs/reference/apps.md count for each tool below.
COUNTED = [
    (
        "Searches the team's notes by keyword, and returns the title, the author and a short excerpt of each note that matches. ",
        137,
        149,
    ),
    (
        "按关键词搜索团队的笔记，并返回每条匹配笔记的标题、作者和简短摘要。如果没有找到结果，则返回空列表。",
        161,
        258,
    ),
    (
        "キーワードでチームのノートを検索し、一致した各ノートのタイトル、作成者、短い抜粋を返します。",
        176,
        266,
    ),
    (
        "Ищет заметки команды по ключевому слову и возвращает заголовок, автора и короткий отрывок каждой заметки. ",
        146,
        283,
    ),
    ("키워드로 팀의 노트를 검색하고 일치하는 각 노트의 제목, 작성자, 짧은 발췌문을 반환합니다. ", 157, 277),
]


def facts(**fields):
    return facts_of(msgspec.json.encode({"name": "search_notes", "inputSchema": {"type": "object"}} | fields))


@pytest.mark.parametrize(("text", "fewest", "most"), COUNTED)
def test_the_estimate_is_within_a_tenth_of_what_real_tokenizers_count(text, fewest, most):
    assert 0.9 * fewest <= facts(description=text * 5).tokens <= 1.1 * most


def test_what_no_model_is_sent_costs_nothing():
    assert facts(icons=[{"src": "data:" + "A" * 9000}], _meta={"a": "b"}, outputSchema={}) == facts()


@pytest.mark.parametrize(
    ("meta", "is_app"),
    [
        ({"ui": {"resourceUri": "ui://a"}}, True),
        ({"ui/resourceUri": "ui://a"}, True),
        ({"ui": {"visibility": ["model"]}}, False),
        ({"ui": {"resourceUri": None}}, False),
        ({"ui": "resourceUri"}, False),
        (["resourceUri"], False),
        (None, False),
    ],
)
def test_an_mcp_app_names_its_interface(meta, is_app):
    assert facts(_meta=meta).is_app is is_app
