"""The catalogs of public archives."""

from wxlens.data import bundled_folder
from wxlens.plugin import Catalog, hookimpl

_FOLDER = bundled_folder("catalogs")


class WeatherBench(Catalog):
    """WeatherBench 2: ERA5, its climatology, and forecasts by ECMWF and by AI models."""

    name = "wb2"
    path = _FOLDER / "wb2.yaml"


class Arco(Catalog):
    """ERA5, hourly at 0.25° from 1940 on."""

    name = "arco"
    path = _FOLDER / "arco.yaml"


class Noaa(Catalog):
    """GEFS, GFS, GDAS, MLGEFS and GraphCastGFS."""

    name = "noaa"
    path = _FOLDER / "noaa.yaml"


class Aiwp(Catalog):
    """Reforecasts by FourCastNet, Pangu-Weather and GraphCast."""

    name = "aiwp"
    path = _FOLDER / "aiwp.yaml"


class Ecmwf(Catalog):
    """ECMWF's open data: the IFS, AIFS and their ensembles."""

    name = "ecmwf"
    path = _FOLDER / "ecmwf.yaml"


class Nnja(Catalog):
    """NNJA-AI's reports from land stations, airports and radiosondes."""

    name = "nnja"
    path = _FOLDER / "nnja.yaml"


class Ncei(Catalog):
    """The station records GHCNh and IGRA2."""

    name = "ncei"
    path = _FOLDER / "ncei.yaml"


class Ace2(Catalog):
    """The initial conditions and forcing of ACE2-ERA5."""

    name = "ace2"
    path = _FOLDER / "ace2.yaml"


@hookimpl
def wxlens_catalogs() -> list[type[Catalog]]:
    return [WeatherBench, Arco, Noaa, Aiwp, Ecmwf, Nnja, Ncei, Ace2]
