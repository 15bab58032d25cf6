"""MkDocs's hooks. They add the pages at the top of the repository, and the source files that pages link to."""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).parents[1]
TOP_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "CONTRIBUTING.md": "contributing.md"}
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+(?=[#)])")


def address_of(path: str) -> str:
    """In the site, of a path in the repository."""
    return TOP_PAGES.get(path) or (path.removeprefix("docs/") if path.startswith("docs/") else f"files/{path}.md")


def listing(path: str) -> str:
    if (ROOT / path).is_dir():
        name = posixpath.basename(path)
        body = "\n".join(f"- [{one.name}]({name}/{one.name})" for one in sorted((ROOT / path).iterdir()))
    else:
        body = f"````{Path(path).suffix[1:].lower()}\n{(ROOT / path).read_text('utf-8')}````"
    return f"---\nsearch:\n  exclude: true\n---\n# {path}\n\n{body}\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    paths = [*TOP_PAGES, *(f"docs/{file.src_uri}" for file in files.documentation_pages())]
    for path in paths:  # The list grows with the files that the links lead to.

        def relinked(link: re.Match[str], source: str = path) -> str:
            target = posixpath.normpath(posixpath.join(posixpath.dirname(source), link[0]))
            if target not in paths and not target.startswith("docs/"):
                paths.append(target)
            return posixpath.relpath(address_of(target), posixpath.dirname(address_of(source)) or ".")

        is_page = path.endswith(".md")
        text = (ROOT / path).read_text("utf-8") if is_page else listing(path)
        if is_page or (ROOT / path).is_dir():
            text = LINK.sub(relinked, text)
        if old := files.get_file_from_path(address_of(path)):
            files.remove(old)
        inclusion = InclusionLevel.INCLUDED if is_page else InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, address_of(path), content=text, inclusion=inclusion))
    return files
