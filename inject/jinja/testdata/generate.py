"""Records what Jinja2 makes of cases.txt and of seeded random templates.

    python3 generate.py > golden.jsonl
    python3 generate.py SEED SCALE > other.jsonl    # for go test -golden other.jsonl
"""
import copy
import datetime
import json
import pathlib
import random
import sys
import warnings

import jinja2

warnings.simplefilter("ignore")
seed, scale = map(int, sys.argv[1:] or (1, 1))
rng = random.Random(seed)
pick = rng.choice

NOW = datetime.datetime(2026, 3, 8, 7, 5, 9, tzinfo=datetime.timezone(datetime.timedelta(hours=8), "CST"))
VARS = {
    "name": "Ada", "zh": "你好，世界。再见", "empty": "", "n": 7, "yes": True, "no": False,
    "odd": " straße ΟΔΟΣ ǆ İ it's (a-b) <&>\u3000中x\x1c😀\r\n\u200bé_1\n",
    "text": "first line\n\nthird line of text\n", "nums": [3, 1, 2], "words": ["pear", "Apple", "apple", "梨"],
    "user": {"role": "admin", "name": "Ada", "tags": ["x", "y"]},
    "people": [{"name": "Li", "age": 30, "admin": True}, {"name": "bo", "age": 30}, {"name": "Cy", "age": 4}],
}
FILES = {
    "parts/row.j2": "- {{ x }} {{ name }}\n{% include 'parts/static.j2' %}\n\n",
    "parts/static.j2": "静态\n",
    "lib.j2": "unseen{% set version = 2 %}{% macro bullet(x) %}* {{ x }} v{{ version }}{% endmacro %}",
    "greet.j2": "{% macro greet() %}Hello {{ name }}{% endmacro %}",
    "base.j2": "top\n{% block rules %}\nbase {% block inner %}in{% endblock %}\n{% endblock %}\nend {{ name }}\n",
    "middle.j2": "{% extends 'base.j2' %}{% block inner %}middle({{ super() }}){% endblock %}",
}


def gap():
    return "".join(rng.choices([" ", "  ", "\t", "\n", "\n", "\r\n", "\u3000", "x", "字", "{ "], k=rng.randrange(4)))


def tag(inside, opener="{%", closer="%}", signs=("", "", "", "-", "+")):
    return gap() + opener + pick(["", "", "", "-", "+"]) + f" {inside} " + pick(signs) + closer + gap()


def whitespace(depth=2):
    def body():
        return whitespace(depth - 1) if depth else gap()
    return "".join(pick([
        lambda: tag("n", "{{", "}}", ("", "-")),
        lambda: tag("note", "{#", "#}"),
        lambda: tag("set v = '\n  {% x %}\n'") + "{{ v }}",
        lambda: tag("raw", signs=("", "-")) + tag("kept") + tag("endraw"),
        lambda: tag("if " + pick(["yes", "no"])) + body() + tag("else") + gap() + tag("endif"),
        lambda: tag("for i in [1, 2]") + body() + tag("endfor"),
    ])() for _ in range(rng.randint(1, 2)))


ATOMS = [*VARS, "0", "1", "2", "-1", "12", "none", "user.x", "''", "'a'", "' '", "'name'", "'1_0.5'", "(1, 'a')", "[]", "now"]
BINARY = "+ - * // % ~ ~ == != < >= and or in".split() + ["not in"]
SUFFIXES = """|upper |lower |title |capitalize |trim |trim(@) |string |length |int |int(@) |abs |first |last |list |join |join(@)
    |default(@) |d(@,@) |replace(@,@) |replace(@,@,@) |indent |indent(@,@,@) |truncate(@) |truncate(5,@,@,0) |wordcount |tojson |tojson
    |tojson(@) |sort |sort(@,@) |sort(attribute=@) |dictsort |unique|list |reverse|list |reverse|first |min |max |sum |items|list
    |map('upper')|list |map(attribute=@)|list |select|list |reject('in',@)|list |selectattr(@)|list [@] [@:] [:@] [@:@:@] .name .0
    .strip(@) .split() .split(@) .split(@,@) .splitlines() .title() .startswith(@) .join(@) .replace(@,@) .get(@) .items()|list""".split()
SUFFIXES += [" is " + t for t in ["defined", "not none", "odd", "sequence", "number", "eq(@)", "divisibleby(@)", "lt 2"]]


def expression(depth=3):
    if depth == 0 or rng.random() < 0.2:
        return pick(ATOMS)
    form = pick([f"@ {pick(BINARY)} @"] * 5 + ["@" + pick(SUFFIXES).replace("@", "$")] * 9
                + ["(@)", "(@)", "not @", "-@", "@ if @ else @", "@ if @", "[@, @]", "{'k': @}"])
    return "".join(expression(depth - 1) if c == "@" else pick(ATOMS) if c == "$" else c for c in form)


def scoping(files, depth=3, top=True):
    """Statements that set and read two names, across every kind of scope."""
    def body():
        return scoping(files, depth - 1, False)

    def file(text):
        name = f"f{len(files)}"
        files[name] = text
        return repr(name)

    def whole():
        return scoping(files, depth - 1)

    v, w, k = pick(["name", "n"]), pick(["name", "n"]), rng.randrange(1000)
    forms = [lambda: "{{ %s }}," % v, lambda: "{%% set %s = %d %%}" % (v, k), lambda: "{%% set %s = %s ~ 'x' %%}" % (v, w)]
    if depth:
        forms += [
            lambda: "{%% if %s %%}%s{%% else %%}%s{%% endif %%}" % (pick(["true", "false"]), body(), body()),
            lambda: "{%% for %s in %s %%}%s{%% else %%}%s{%% endfor %%}" % (pick([v, "i"]), pick(["[]", "[1, 2]", "[%s] if %s" % (v, w)]), body(), body()),
            lambda: "{%% set %s %%}%s{%% endset %%}" % (v, body()),
            lambda: "{%% filter upper %%}%s{%% endfilter %%}" % body(),
            lambda: "{%% block b%d %%}%s{%% endblock %%}" % (k, body()),
            lambda: "{%% include %s %%}" % file(whole()),
            lambda: "{%% import %s as l%d with context %%}%s{{ l%d.m() }}" % (file(whole() + "{% macro m() %}" + body() + "{% endmacro %}"), k, body(), k),
        ]
    if depth and top:
        forms += [lambda: "{%% macro m%d(%s) %%}%s{%% endmacro %%}%s{{ m%d() }}" % (k, pick(["", v, f"{v}={w}"]), body(), body(), k)] * 2
        if rng.random() < 0.15:
            base = file(whole() + "{% block b %}" + body() + "{% endblock %}" + whole())
            return "{%% extends %s %%}%s{%% block b %%}%s{{ super() }}{%% endblock %%}" % (base, pick(forms[1:3])(), body())
    return "".join(pick(forms)() for _ in range(rng.randint(1, 3)))


def record(group, source, files=None):
    env = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, loader=jinja2.DictLoader(files or FILES))
    case = {"group": group, "source": source, **({"files": files} if files else {})}
    try:
        case["want"] = env.from_string(source).render(copy.deepcopy(VARS), now=NOW)
    except Exception as e:
        if group in ("subset", "whitespace"):
            raise
        case["error"] = type(e).__name__
    print(json.dumps(case, ensure_ascii=False))


print(json.dumps({"jinja2": jinja2.__version__, "now": NOW.isoformat(), "vars": VARS, "files": FILES}, ensure_ascii=False))
for line in pathlib.Path(__file__).with_name("cases.txt").read_text(encoding="utf-8").splitlines()[1:]:
    record("subset", line.replace("⏎", "\n"))
for _ in range(400 * scale):
    record("whitespace", whitespace())
for _ in range(1000 * scale):
    record("expression", "{{ %s }}" % expression(rng.randint(1, 3)))
for _ in range(200 * scale):
    files = {}
    record("scoping", scoping(files, 2) + "{{ name }}", files)
