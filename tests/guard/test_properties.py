"""Seeded properties of `decide`: whatever is made stricter never lets more through."""

import glob
import json
import random
from fnmatch import fnmatchcase

import pytest
from msgspec import Raw
from msgspec.structs import replace

from keyspan.config.catalog import Proposal, Provider, SpaceSource, ToolPolicy, Wrapper
from keyspan.config.file import ConnectionConfig
from keyspan.config.resolve import ResolvedConnection
from keyspan.guard.caller import Caller, Grant
from keyspan.guard.decide import Policy, decide, is_offered
from keyspan.mcp.tools import Tool
from keyspan.model import Access, AlwaysAllowed, Kind, Rule, Space, ToolRule
from tests.support.server import DESTROYS, READS, WRITES, tool

RULES, LEVELS = list(Rule), list(Access)
LABELS = {"get_a": READS, "get_b": None, "set_a": WRITES, "set_b": None, "drop_a": DESTROYS, "merge": WRITES}
TOOLS = {name: Tool(Raw(json.dumps(tool(name, hints)))) for name, hints in (LABELS | {"run": DESTROYS}).items()}
PATTERNS = [*TOOLS, "*", "get_*", "set_*", "*_a", "*_b", "?e*", "r*", "*r*"]
VALUES = ["a", "b", "A", "a/../b", True, "true", 1, ["a", "b"], {"x": "a"}, None]
PROVIDER = Provider(
    spaces=SpaceSource(tool="spaces", argument="org"),
    tools=ToolPolicy(
        reserved=["merge"],
        read=["get_b"],
        destructive=["set_b"],
        proposals=[Proposal(tools=["set_b"], when={"y": "true"})],
        wrappers=[Wrapper(tool="run")],
    ),
)
CASES = 1500


def some(chance, *options):
    return chance.choice([None, None, *options])


def random_rule(chance):
    when = dict(chance.sample([("x", "a"), ("y", "true")], chance.choice([0, 0, 1, 2])))
    scope = {"assistant": some(chance, "codex", "zed"), "folder": some(chance, "/p", "/q")}
    return ToolRule(tool=chance.choice(PATTERNS), rule=chance.choice(RULES), when=when, **scope)


def random_case(chance):
    """Return an entry, a caller, and a call's tool and arguments."""
    name, always, granted = (chance.choice(list(LABELS)) for _ in range(3))
    entry = ConnectionConfig(
        url="",
        access=chance.choice([Access.ASK, Access.TRUST, *LEVELS]),
        access_for={each: chance.choice(LEVELS) for each in ("codex", "zed") if chance.random() < 0.2},
        conditional_rules=[random_rule(chance) for _ in range(chance.randrange(12))],
        approved_for=[AlwaysAllowed(tool=always, digest=chance.choice([TOOLS[always].digest, "old"]))],
    )
    session = Grant(holder=0, assistant="", tool=granted, digest=TOOLS[granted].digest, kind=chance.choice(list(Kind)))
    grants = chance.choice([[], [], [session], [Grant(holder=0, assistant="")]])
    caller = Caller(some(chance, "codex"), some(chance, "/p/src"), True, Space(id="s", name="s"), False, grants)
    arguments = {"x": chance.choice(VALUES), "y": chance.choice(VALUES), "org": some(chance, "s", "s", "t")}
    return (
        entry,
        caller,
        *((name, arguments) if chance.random() < 0.7 else ("run", {"name": name, "arguments": arguments})),
    )


def policy_of(entry):
    return Policy(ResolvedConnection("demo", entry, "demo", PROVIDER))


def strictness(entry, caller, name, arguments):
    policy = policy_of(entry)
    return RULES.index(decide(policy, caller, policy.kinds.unwrap(TOOLS[name], arguments, TOOLS)).rule)


def stricter(chance, word, words):
    return chance.choice(words[words.index(word) :])


def a_stricter_rule(chance, entry, caller):
    rules = [
        replace(rule, rule=stricter(chance, rule.rule, RULES)) if chance.random() < 0.3 else rule
        for rule in entry.conditional_rules
    ]
    return replace(entry, conditional_rules=rules), caller


def a_new_denial(chance, entry, caller):
    return replace(
        entry, conditional_rules=[*entry.conditional_rules, replace(random_rule(chance), rule=Rule.DENY)]
    ), caller


def a_stricter_level(chance, entry, caller):
    own = {name: stricter(chance, level, LEVELS) for name, level in entry.access_for.items()}
    return replace(entry, access=stricter(chance, entry.access, LEVELS), access_for=own), caller


def no_grant(_, entry, caller):
    return entry, caller._replace(grants=[])


def a_pin(_, entry, caller):
    return entry, caller._replace(is_pinned=True)


def a_sandbox(_, entry, caller):
    return entry, caller._replace(assistant=None, folder=None, is_verified=False, grants=[])


@pytest.mark.parametrize("tighten", [a_stricter_rule, a_new_denial, a_stricter_level, no_grant, a_pin, a_sandbox])
def test_tightening_never_lets_more_through(tighten):
    changed = 0
    for seed in range(CASES):
        chance = random.Random(seed)
        entry, caller, *call = random_case(chance)
        before, after = strictness(entry, caller, *call), strictness(*tighten(chance, entry, caller), *call)
        assert after >= before, f"seed {seed}"
        changed += after > before
    assert changed > 10


def test_a_hidden_tool_never_runs_and_wrapping_a_call_never_gets_a_denied_one_through():
    for seed in range(CASES):
        entry, caller, name, arguments = random_case(random.Random(seed))
        is_denied = RULES[strictness(entry, caller, name, arguments)] is Rule.DENY
        assert is_denied or is_offered(policy_of(entry), caller, TOOLS[name]), f"seed {seed}"
        if is_denied:
            assert RULES[strictness(entry, caller, "run", {"name": name, "arguments": arguments})] is Rule.DENY, seed


def test_rules_without_conditions_mean_what_the_manual_has_always_said():
    def expected(rules, name):
        def rank(pattern):
            fixed = len(pattern.replace("*", "").replace("?", ""))
            return pattern == glob.escape(name), fixed, -pattern.count("*"), RULES.index(rules[pattern])

        winner = max((pattern for pattern in rules if fnmatchcase(name, pattern)), key=rank, default=None)
        return rules[winner] if winner else Rule.ALLOW if LABELS[name] == READS else Rule.ASK

    for seed in range(CASES):
        chance = random.Random(seed)
        rules = {pattern: chance.choice(RULES) for pattern in chance.sample(PATTERNS, chance.randrange(6))}
        name = chance.choice(list(LABELS))
        policy = Policy(ResolvedConnection("demo", ConnectionConfig(url="", rules=rules)))
        assert decide(policy, Caller(), policy.kinds.unwrap(TOOLS[name], {}, TOOLS)).rule is expected(rules, name), seed
