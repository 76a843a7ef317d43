from xml.etree import ElementTree

import pytest

from sr_engine.imaging.metadata import Metadata
from sr_engine.imaging.provenance import Provenance

IPTC = "http://iptc.org/std/Iptc4xmpExt/2008-02-29/"
TERMS = "http://cv.iptc.org/newscodes/digitalsourcetype/"
FORMS = (
    '<rdf:Description xmlns:{p}="{ns}" {p}:DigitalSourceType="{term}" {p}:Event="Fair"/>',
    "<rdf:Description xmlns:{p}='{ns}'\n {p}:Event='Fair' {p}:DigitalSourceType = '{term}'/>",
    '<rdf:Description xmlns:{p}="{ns}" {p}:Event="Fair"><{p}:DigitalSourceType>\n{term}\n'
    "</{p}:DigitalSourceType></rdf:Description>",
    '<rdf:Description xmlns:{p}="{ns}" {p}:Event="Fair"><{p}:DigitalSourceType rdf:resource="{term}"/>'
    "</rdf:Description>",
)


def saying(form, term, prefix="Iptc4xmpExt"):
    description = form.format(p=prefix, ns=IPTC, term=TERMS + term)
    rdf = 'rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"'
    return Metadata(
        xmp=f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><{rdf}>{description}</rdf:RDF></x:xmpmeta>'.encode()
    )


def values(metadata, name):
    root = ElementTree.fromstring(metadata.xmp)
    return [e.get(name) for e in root.iter() if e.get(name)] + [e.text for e in root.iter(name)]


@pytest.mark.parametrize("prefix", ["Iptc4xmpExt", "iptcExt"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("provenance", "term"),
    [
        (Provenance(), "algorithmicallyEnhanced"),
        (Provenance(0.4, 0), "compositeCapture"),
        (Provenance(0.4, 0.6), "compositeWithTrainedAlgorithmicMedia"),
    ],
)
def test_a_result_no_longer_claims_to_be_a_capture(form, prefix, provenance, term):
    marked = saying(form, "digitalCapture", prefix).marked(provenance)
    for metadata in (marked, marked.stripped()):
        assert values(metadata, f"{{{IPTC}}}DigitalSourceType") == [TERMS + term]
        assert float(*values(metadata, "{urn:scenesr:1#}TrueShare")) == provenance.true_share
    assert values(marked, f"{{{IPTC}}}Event") == ["Fair"]


@pytest.mark.parametrize("form", FORMS)
def test_a_generated_picture_stays_one(form):
    marked = saying(form, "trainedAlgorithmicMedia").marked(Provenance(1, 0))
    assert values(marked, f"{{{IPTC}}}DigitalSourceType") == [TERMS + "trainedAlgorithmicMedia"]


def test_enlarging_a_result_again_does_not_hide_what_was_invented():
    twice = Metadata().marked(Provenance(0, 1)).marked(Provenance())
    assert values(twice, f"{{{IPTC}}}DigitalSourceType") == [
        TERMS + "compositeWithTrainedAlgorithmicMedia"
    ]
    assert values(twice, "{urn:scenesr:1#}Enlarged") == ["True"]
