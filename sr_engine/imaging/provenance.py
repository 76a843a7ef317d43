"""What a result's XMP says of where its detail came from."""

import re
from dataclasses import dataclass

NAMESPACE = "urn:scenesr:1#"
_IPTC = "http://iptc.org/std/Iptc4xmpExt/2008-02-29/"
_VOCABULARY = "http://cv.iptc.org/newscodes/digitalsourcetype/"
_GENERATED = "compositeWithTrainedAlgorithmicMedia"
# Enlarging cannot make a picture of these kinds any more of a photograph.
_SYNTHETIC = {
    *(_GENERATED, "trainedAlgorithmicMedia", "compositeSynthetic", "algorithmicMedia"),
    *("dataDrivenMedia", "digitalCreation", "digitalArt", "softwareImage", "virtualRecording"),
}
_OURS = re.compile(rb'<rdf:Description rdf:about="" xmlns:scenesr=[^<>]*/>')
_TERM = re.compile(rb"(?:digitalsourcetype/|digsrctype:)(\w+)")


def _xmp_property(name: str) -> re.Pattern[bytes]:
    """Matches a property, given as a pattern, in each of the forms that XMP allows a simple one."""
    attribute, link, element = (
        rf"""\s{name}\s*=\s*(["']).*?\1""",
        rf"<{name}\b[^<>]*/>",
        rf"<({name})\b.*?</\2>",
    )
    return re.compile(f"{attribute}|{link}|{element}".encode(), re.DOTALL)


_SOURCE_TYPE = _xmp_property(r"\w{1,32}:DigitalSourceType")
# An editor may have moved these out of the description that an earlier run wrote.
_EARLIER_RUN = _xmp_property("scenesr:(?:Enlarged|TrueShare|PlausibleShare)")


@dataclass(frozen=True)
class Provenance:
    """Shares of a result's area, from 0 to 1. The rest holds only what the input shows."""

    true_share: float = 0
    """With true detail, from its original or other views of the place."""
    plausible_share: float = 0
    """With invented detail."""

    def source_type(self) -> str:
        """The term of IPTC's Digital Source Type vocabulary for such an enlargement of a photograph."""
        if self.plausible_share:
            return _GENERATED
        return "compositeCapture" if self.true_share else "algorithmicallyEnhanced"

    def written_into(self, xmp: bytes) -> bytes:
        """The input's XMP packet, with this provenance in place of any that it stated."""
        said = b" ".join(found[0] for found in _SOURCE_TYPE.finditer(xmp))
        terms = (term.decode() for term in _TERM.findall(said))
        source_type = next((term for term in terms if term in _SYNTHETIC), self.source_type())
        description = (
            f'<rdf:Description rdf:about="" xmlns:scenesr="{NAMESPACE}" xmlns:Iptc4xmpExt="{_IPTC}" '
            f'scenesr:Enlarged="True" scenesr:TrueShare="{self.true_share:g}" '
            f'scenesr:PlausibleShare="{self.plausible_share:g}" '
            f'Iptc4xmpExt:DigitalSourceType="{_VOCABULARY}{source_type}"/>'
        )
        others = _EARLIER_RUN.sub(b"", _SOURCE_TYPE.sub(b"", _OURS.sub(b"", xmp)))
        return others.replace(b"</rdf:RDF>", description.encode() + b"</rdf:RDF>", 1)


def our_description(xmp: bytes) -> bytes:
    """The part of a packet that `written_into` added, or nothing."""
    return b"".join(_OURS.findall(xmp)[-1:])
