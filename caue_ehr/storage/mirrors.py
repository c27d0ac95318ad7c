"""Local copies, under CAUE_HOME, of corpora and runs that lie in object storage."""

from pathlib import Path

from caue_ehr.storage.fingerprints import fingerprint
from caue_ehr.storage.home import home
from caue_ehr.storage.manifests import Manifest
from caue_ehr.storage.outputs import FolderOutput
from caue_ehr.storage.places import MANIFEST, ArrowPlace, LocalPlace


def local_copy(place: ArrowPlace) -> Path:
    """A local place itself. Any other is downloaded again only when its manifest has changed."""
    if isinstance(place, LocalPlace):
        return place.local
    Manifest.check(place)
    mirror = LocalPlace.at(home() / "mirrors" / fingerprint(str(place)))
    if (mirror / MANIFEST).read() != (place / MANIFEST).read():
        with FolderOutput(mirror, Manifest, overwrite=True).staged() as result:
            place.copy_to(result.local)
    return mirror.local
