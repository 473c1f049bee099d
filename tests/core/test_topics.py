from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from harness import ROOT
from oddmote.core.errors import InputError
from oddmote.core.topics import Leaf, Topics

names = st.text("a/+#%$ é.2F", min_size=1, max_size=12)


@settings(derandomize=True, deadline=None)
@given(names, names)
def test_any_name_is_one_level_and_comes_back(site, node):
    topics = Topics(site)
    topic = topics.node(node, "reports")
    assert topic_matches_sub(topics.every_node("reports"), topic)
    assert topic.count("/") == 5
    assert topics.parse(topic) == (node, "reports")


@pytest.mark.parametrize("spelling", ["%61", "a%2fb", "%00", "", "x" * 129])
def test_a_second_spelling_or_a_bad_name_is_refused(spelling):
    with pytest.raises(InputError):
        Topics("s").parse(f"oddmote/v1/s/nodes/{spelling}/reports")


@pytest.mark.parametrize("leaf", get_args(Leaf))
def test_every_leaf_is_documented(leaf):
    assert f"nodes/NODE/{leaf}" in (ROOT / "docs" / "protocol.md").read_text()
