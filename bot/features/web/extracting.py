"""Finds the main text of a web page. This runs in a child process, so it imports little."""


def main_text(html: str | bytes) -> str:
    """Turn HTML into Markdown. Given bytes, the library reads the page's own charset."""
    import trafilatura

    found = trafilatura.extract(
        html, output_format="markdown", include_links=True, favor_recall=True
    )
    return found or trafilatura.html2txt(html) or "The page has no readable text."
