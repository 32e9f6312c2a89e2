"""Which grammar reads which file. Nothing heavy is imported here, so a hook can ask."""

import json
import posixpath
import re

from .outline import Alias, Import, Outline

# The edit check trusts these grammars to tell a syntax error, so a name is listed only if it is certain.
_EXTENSIONS = {
    "bash": "sh bash",
    "c": "c",
    # A header does not say which of the two it is, and the C++ grammar reads nearly all C.
    "cpp": "h cc cpp cxx c++ hh hpp hxx h++ inl ipp tpp cu cuh",
    "csharp": "cs csx",
    "go": "go",
    "java": "java",
    "javascript": "js jsx mjs cjs",
    "kotlin": "kt kts",
    "lua": "lua",
    "php": "php phtml",
    "python": "py pyi pyw",
    "ruby": "rb rake gemspec ru",
    "rust": "rs",
    "scala": "scala sc sbt",
    "swift": "swift",
    "tsx": "tsx",
    "typescript": "ts mts cts",
}
_FILE_NAMES = {
    "bash": ".bashrc .bash_profile .bash_aliases .profile pkgbuild",
    "python": "sconstruct sconscript",
    "ruby": "rakefile gemfile guardfile podfile vagrantfile brewfile fastfile capfile",
}

# These are only outlined: the name is a good guess, the file is in a dialect, or the grammar has gaps.
_OUTLINED_EXTENSIONS = {
    "bash": "zsh zsh-theme ksh mksh ash dash command ebuild eclass",
    "cpp": "ino pde ixx cppm ccm cxxm tcc txx metal hip",
    "csharp": "cake",
    "javascript": "es6 jsm gs sjs _js jscad",
    "lua": "luau rockspec nse",
    "php": "php3 php4 php5 php7 php8 phps phpt ctp",
    "python": "py3 bzl bazel star gyp gypi wsgi tac rpy sage",
    "ruby": "rbi rbw builder jbuilder rabl podspec thor arb",
    "scala": "mill",
    "typescript": "ets",
    "astro": "astro",
    "html": "html htm xhtml",
    "svelte": "svelte",
    "vue": "vue",
    "cmake": "cmake",
    "css": "css pcss postcss",
    "dart": "dart",
    "dockerfile": "dockerfile containerfile",
    "elixir": "ex exs",
    "graphql": "graphql graphqls gql",
    "groovy": "groovy gradle gvy jenkinsfile",
    "haskell": "hs",
    "hcl": "tf tfvars hcl tofu nomad",
    "json": "json jsonc webmanifest",
    "julia": "jl",
    "make": "mk mak make",
    "objc": "mm",
    "ocaml": "ml mli",
    "perl": "pl pm psgi",
    "powershell": "ps1 psm1 psd1",
    "scss": "scss less",
    "solidity": "sol",
    "sql": "sql ddl psql pgsql mysql",
    "toml": "toml",
    "yaml": "yaml yml",
    "zig": "zig",
}
_OUTLINED_FILE_NAMES = {
    "bash": ".zshrc .zshenv .zprofile .zlogin .kshrc .envrc .bash_logout bashrc zshrc apkbuild",
    "lua": ".luacheckrc",
    "python": "tiltfile wscript snakefile",
    "ruby": "dangerfile appfile berksfile thorfile puppetfile appraisals .irbrc .pryrc",
    "javascript": "jakefile",
    "cmake": "cmakelists.txt",
    "dockerfile": "dockerfile containerfile",
    "groovy": "jenkinsfile",
    "json": ".babelrc .swcrc",
    "make": "makefile gnumakefile makefile.am makefile.inc kbuild",
    "toml": "pipfile",
}
_INTERPRETERS = {
    "bash": "bash sh zsh dash ksh mksh ash",
    "javascript": "node nodejs zx qjs",
    "lua": "lua luajit",
    "php": "php",
    "python": "python pypy uv pipx",
    "ruby": "ruby jruby rake",
    "rust": "rust-script",
    "scala": "scala scala-cli amm",
    "swift": "swift",
    "kotlin": "kotlin",
    "java": "java",
    "elixir": "elixir",
    "groovy": "groovy",
    "haskell": "runghc runhaskell stack",
    "julia": "julia",
    "make": "make",
    "perl": "perl",
    "powershell": "pwsh",
    "typescript": "deno bun ts-node tsx",
}
_OTHER_NAMES = {"c#": "csharp", "shell": "bash", "terraform": "hcl", "objective-c": "objc", "golang": "go"}
_INTERPRETER_WORD = re.compile(r"(?<=[/ !])([a-z-]+)[\d.]*+(?!\S)")
_OBJECTIVE_C = re.compile(r"^(?:@interface|@implementation|@protocol|#import) ", re.MULTILINE)
_PERL_TEST = re.compile(r"^use (?:strict|Test)", re.MULTILINE)
_LONGEST_SHEBANG = 200
_TEMPLATE_ENDING = re.compile(r"\.(?:in|dist|example|sample|tpl|tmpl|template|j2)$")


def _by_word(table: dict[str, str]) -> dict[str, str]:
    return {word: language for language, listed in table.items() for word in listed.split()}


_BY_EXTENSION, _BY_FILE_NAME = _by_word(_EXTENSIONS), _by_word(_FILE_NAMES)
_ALL_BY_EXTENSION = _BY_EXTENSION | _by_word(_OUTLINED_EXTENSIONS)
_ALL_BY_FILE_NAME = _BY_FILE_NAME | _by_word(_OUTLINED_FILE_NAMES)
_BY_INTERPRETER = _by_word(_INTERPRETERS)

LANGUAGES = tuple(_EXTENSIONS)
"""Those in which edits are checked."""
COMPONENTS = ("astro", "html", "svelte", "vue")
"""Markup with scripts in it."""
OUTLINED = tuple(sorted({*_EXTENSIONS, *_OUTLINED_EXTENSIONS}))
"""All that a file can be read as."""
GRAMMARS = tuple(language for language in OUTLINED if language not in COMPONENTS)


def language_of(path: str) -> str | None:
    """Which of `LANGUAGES` a file is certainly in, going by its name."""
    name = path.replace("\\", "/").rpartition("/")[2].lower()
    stem, _, extension = name.rpartition(".")
    return _BY_EXTENSION.get(extension) if stem else _BY_FILE_NAME.get(name)


def language_called(written: str) -> str | None:
    """Which of `OUTLINED` a user means by its name or by one of its extensions, as with `C++` or `js`."""
    name = written.strip().lower()
    return name if name in OUTLINED else (_ALL_BY_EXTENSION | _OTHER_NAMES).get(name)


def outlined_as(path: str, text: str) -> str | None:
    """Which of `OUTLINED` reads a file best, going by its name and then by its first line."""
    written = path.replace("\\", "/").rpartition("/")[2]
    if written in ("BUILD", "WORKSPACE"):  # Bazel's; `build` is usually a script
        return "python"
    name = _TEMPLATE_ENDING.sub("", written.lower())
    stem, _, extension = name.rpartition(".")
    if extension in ("h", "m") and _OBJECTIVE_C.search(text):  # or else C and MATLAB
        return "objc"
    if name.endswith(".blade.php") and "<script" in text:
        return "html"
    if extension == "t" and _PERL_TEST.search(text):
        return "perl"
    language = _ALL_BY_FILE_NAME.get(name) or (_ALL_BY_EXTENSION.get(extension) if stem else None)
    if language is None and stem in ("dockerfile", "containerfile", "makefile"):  # `Dockerfile.dev`
        return _ALL_BY_FILE_NAME[stem]
    return language or _declared_language(text)


def _declared_language(text: str) -> str | None:
    if text.startswith("<?php"):
        return "php"
    if not text.startswith("#!"):
        return None
    words = _INTERPRETER_WORD.findall(text[:_LONGEST_SHEBANG].partition("\n")[0])
    return next((_BY_INTERPRETER[word] for word in words if word in _BY_INTERPRETER), None)


# Reads the short names for paths that a `tsconfig.json` or `jsconfig.json` gives a project's imports.

CONFIG_NAME = re.compile(r"(?:^|/)[jt]sconfig(?:\.[\w.-]+)?\.json$")

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//.*|/\*[\s\S]*?(?:\*/|\Z)')
_STRING_OR_LAST_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|,(?=\s*+[]}])')


def add_path_aliases(text: str, outline: Outline) -> None:
    """Adds the file's `paths` and `baseUrl` as aliases, from its own folder, and the files it builds on as imports.

    A file that is not of the usual form adds what could be read before the fault.
    """
    plain = _STRING_OR_LAST_COMMA.sub(r"\1", _STRING_OR_COMMENT.sub(r"\1", text))
    try:
        config = json.loads(plain)
        extended = config.get("extends", [])
        others = [extended] if isinstance(extended, str) else extended
        outline.imports += [Import(_one_line(other)) for other in others]
        options = config.get("compilerOptions", {})
        base = options.get("baseUrl", ".")
        for pattern, targets in options.get("paths", {}).items():
            outline.aliases += [Alias(_one_line(pattern), _one_line(posixpath.join(base, each))) for each in targets]
        if "baseUrl" in options:
            outline.aliases.append(Alias("*", _one_line(posixpath.join(base, "*"))))
    except (ValueError, TypeError, AttributeError, RecursionError):
        return


def _one_line(written: str) -> str:
    return " ".join(written.encode("utf-8", "replace").decode().split())
