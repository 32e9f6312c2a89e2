"""Which grammar reads which file. Nothing heavy is imported here, so a hook can ask."""

import re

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
_OTHER_CODE = re.compile(
    r"\.(?:ya?ml|json[c5l]?|toml|ini|cfg|conf|xml|svg|s?css|less|map|sql|tf|proto|diff|patch|vue|svelte|dart|exs?|erl"
    r"|hs|ml|clj|el|pl|r|jl|m|zig|nix|ps1|zsh|fish|mk|cmake|gradle)(?:\.(?:j2|in|tpl|tmpl|example|dist))?$"
    r"|^(?:makefile|dockerfile)$"
)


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
CONFIG_NAME = re.compile(r"(?:^|/)[jt]sconfig(?:\.[\w.-]+)?\.json$")
"""A file that gives a project's imports short names for paths."""
PACKED_ENDINGS = (".pdf", ".ipynb")
"""Those of files whose text, and so their front matter, has to be taken out of a format."""


def language_of(path: str) -> str | None:
    """Which of `LANGUAGES` a file is certainly in, going by its name."""
    name = _name_of(path).lower()
    stem, _, extension = name.rpartition(".")
    return _BY_EXTENSION.get(extension) if stem else _BY_FILE_NAME.get(name)


def is_code_by_name(path: str) -> bool:
    """Whether its name says that a file is code or data. That has no paragraphs, and `---` opens no front matter."""
    return bool(language_of(path) or _OTHER_CODE.search(_name_of(path).lower()))


def language_called(written: str) -> str | None:
    """Which of `OUTLINED` a user means by its name or by one of its extensions, as with `C++` or `js`."""
    name = written.strip().lower()
    return name if name in OUTLINED else (_ALL_BY_EXTENSION | _OTHER_NAMES).get(name)


def outlined_as(path: str, text: str) -> str | None:
    """Which of `OUTLINED` reads a file best, going by its name and then by its first line."""
    written = _name_of(path)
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


def _name_of(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]
