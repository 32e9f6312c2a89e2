"""How private a file is: the four tiers, the names that are never opened, and what a note says of itself."""

import difflib
import re
from enum import IntEnum


class Tier(IntEnum):
    """How private a file is. A greater tier is a stricter one."""

    PUBLIC = 0
    SEMI_PRIVATE = 1
    PRIVATE_SENSITIVE = 2
    DO_NOT_EXTRACT = 3


def strictest_shown(private: bool = False, *, public: bool = False) -> Tier:
    """The strictest tier that a reply may show: one more with `--private`, one less with `--public`."""
    if public:
        return Tier.PUBLIC
    return Tier.PRIVATE_SENSITIVE if private else Tier.SEMI_PRIVATE


def is_shown(tier: int, *, private: bool = False, public: bool = False) -> bool:
    """Whether a reply may show a file of this tier."""
    return tier <= strictest_shown(private, public=public)


_TIERS_BY_LETTERS = {tier.name.replace("_", "").lower(): tier for tier in Tier}
_INFORMAL_NAMES = {
    Tier.DO_NOT_EXTRACT: ["donotextract", "donotindex", "dontextract", "noextract", "noindex", "neverextract"],
    Tier.PRIVATE_SENSITIVE: [
        *("private", "privatesensitive", "priv", "sensitive", "secret", "confidential"),
        *("restricted", "classified", "hidden", "donotshare"),
    ],
}

_SECRET_NAME = re.compile(
    r"""(?: \.env.* | id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^.]*)?(?:\.bak|\.old)? | ssh_host_\w+_key
    | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.my\.cnf | \.htpasswd | \.git-credentials | \.dockercfg | \.s3cfg
    | \.vault-token | \.dev\.vars | \.secrets? | kubeconfig | credentials
    | (?: \.?credentials | \.?secrets? | client_secret.* | service[_-]?account.*(?=\.json) )
      (?:\.[\w-]+)? \.(?:json|ya?ml|toml|ini|cfg|conf|csv|properties|txt|xml)
    )\Z""",
    re.VERBOSE | re.DOTALL,
)
_SECRET_ENDINGS = (
    *(".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx", ".keytab"),
    *(".tfstate", ".tfstate.backup", ".tfvars", ".tfvars.json"),
)
_SECRET_PLACE = re.compile(r"/\.(?:(?:ssh|gnupg|aws|kube|envs?)/|docker/config\.json\Z)")
_SECRETS_FOLDER = re.compile(r"/\.?secrets/")
_SOURCE_ENDINGS = """
    py pyi js jsx mjs cjs ts tsx mts cts go rs java c h cc cpp cxx hpp hh cs fs vb rb rake php kt kts swift scala lua
    vue svelte astro dart ex exs heex erl hrl hs elm ml mli clj cljs el lisp pl pm r jl m mm zig nim cr v d sol groovy
    gradle tf bicep nix rego cue sql proto graphql gql thrift sh bash zsh fish ps1 psm1 bat css scss less html erb twig
    cshtml razor cmake mk bzl f90 pas tcl gleam
"""
_SOURCE_NAME = re.compile(rf"(?:.+\.(?:{'|'.join(_SOURCE_ENDINGS.split())})|makefile|dockerfile|justfile)\Z")
_PROSE = (".md", ".mdx", ".rst", ".adoc")
_SAMPLE = re.compile(r"(?:^|[._-])(?:example|sample|template|tmpl|dist)(?:\.(?:env|json|ya?ml|toml|ini|tfvars))?\Z")


def tier_named(text: str) -> Tier | None:
    """The tier with this name, whatever its letter case, dashes or spaces."""
    return _TIERS_BY_LETTERS.get(_letters(text))


def is_source(path: str) -> bool:
    """Whether the name is that of a program's source, with or without a grammar, and not of data or settings."""
    return bool(_SOURCE_NAME.match(path.lower().rpartition("/")[2]))


def holds_secrets(path: str) -> bool:
    """Whether the built-in rules make this path DO_NOT_EXTRACT. Samples, and code and prose about secrets, are not."""
    path = "/" + path.lower()
    name = path.rpartition("/")[2]
    if "/." in path and _SECRET_PLACE.search(path):
        return True
    if path.endswith(_SECRET_ENDINGS) or _SECRET_NAME.match(name):
        return not _SAMPLE.search(name)
    if "secrets/" in path and _SECRETS_FOLDER.search(path):
        return not (name.endswith(_PROSE) or is_source(name) or _SAMPLE.search(name))
    return False


def note_tier(by_path: Tier | None, default: Tier, front_matter: dict[str, str]) -> Tier:
    """A file's tier, from the rules on its path and its own front matter. The strictest wins."""
    declared = [_intended_tier(value) for key, value in front_matter.items() if _letters(key) == "tier"]
    rules = [tier for tier in (by_path, *declared) if tier is not None]
    # Anyone may have written the note, so it can relax the built-in default but not a stricter one.
    if by_path is None and default > Tier.SEMI_PRIVATE:
        rules.append(default)
    return max(rules, default=default)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).lower()


def _intended_tier(value: str) -> Tier | None:
    """The tier that a `tier:` value asks for, however it is spelt.

    It errs towards privacy, but `tier:` has other uses (pricing, support), so an unrelated word means nothing.
    """
    value = value[:200].partition(" #")[0]
    if (named := tier_named(value)) is not None:
        return named
    letters = _letters(value)
    if difflib.get_close_matches(letters, ["semiprivate"], cutoff=0.85):
        return Tier.SEMI_PRIVATE
    words = [letters, *re.findall(r"[^\W_]+", value.lower())]
    for tier, names in _INFORMAL_NAMES.items():
        if any(word.startswith(tuple(names)) or difflib.get_close_matches(word, names, cutoff=0.8) for word in words):
            return tier
    return None
