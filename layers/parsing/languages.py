"""Which grammar reads which file. Nothing heavy is imported here, so a hook can ask."""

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
_BY_EXTENSION = {extension: language for language, listed in _EXTENSIONS.items() for extension in listed.split()}
_BY_FILE_NAME = {name: language for language, listed in _FILE_NAMES.items() for name in listed.split()}

LANGUAGES = tuple(_EXTENSIONS)


def language_of(path: str) -> str | None:
    """The language that `outline_code` should read `path` as, or None if it is not code that we parse."""
    name = path.replace("\\", "/").rpartition("/")[2].lower()
    stem, _, extension = name.rpartition(".")
    return _BY_EXTENSION.get(extension) if stem else _BY_FILE_NAME.get(name)
