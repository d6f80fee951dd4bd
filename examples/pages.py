"""The ten pages of a dump with the most editors, from mwxml's Page objects.

Example:
  wikiflow run examples/pages.py datasets/history.xml.bz2
"""

from wikiflow import nlargestcombiner, nlargestreducer, opt, run


@opt("inputformat", "pages")
def mapper(page_id, page):
    editors = {revision.user.text for revision in page if revision.user}
    yield "top", (len(editors), page.title)


def reducer(key, lists):
    for _, best in nlargestreducer(10)(key, lists):
        for editors, title in best:
            yield title, editors


if __name__ == "__main__":
    run(mapper, reducer, combiner=nlargestcombiner(10))
