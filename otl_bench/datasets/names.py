"""Names inside the built-in data sets, which configs and loaders share."""

from typing import NamedTuple


class TableLayout(NamedTuple):
    """The domains of a tabular data set. A domain that is in neither tuple does not exist."""

    summary: str
    sources: tuple[str, ...]
    targets: tuple[str, ...]  # each has a default task, with all of `sources` but itself
    is_ordered: bool = False

    @property
    def domain_names(self) -> list[str]:
        return list(dict.fromkeys(self.sources + self.targets))


_HOSPITALS = ("cleveland", "hungarian", "switzerland", "va")
_RACES = ("White", "Black", "Asian-Pac-Islander", "Amer-Indian-Eskimo", "Other")
_BLOCKS = ("block-1", "block-2", "block-3")
_USER_GROUPS = ("users-1-9", "users-10-18", "users-19-27", "users-28-36")

CLASSIFICATION_TABLES = {
    "heart": TableLayout("Heart disease in four hospitals", _HOSPITALS, _HOSPITALS),
    "wine": TableLayout("Quality of red and white wines", ("red", "white"), ("red", "white")),
    "adult": TableLayout("Census income, by race", _RACES, ("Black", "Asian-Pac-Islander")),
    "diabetes": TableLayout("Hospital readmission, by admission source", ("1", "7", "17"), ("4",)),
    "bank": TableLayout("Outcomes of a bank's marketing calls, in time order", _BLOCKS, ("bank",), True),
    "electricity": TableLayout("Electricity price changes, in time order", _BLOCKS, ("electricity",), True),
    "occupancy": TableLayout(
        "Office occupancy from sensors, in time order", ("datatest", "datatraining"), ("datatest2",), True
    ),
    "bike": TableLayout(
        "Bike demand in Washington and London, in time order", ("DCholiday", "DCweekend"), ("holiday", "weekend"), True
    ),
    "activity": TableLayout(
        "Activities from a wearable sensor, in time order", ("d1p01-12", "d1p13-24"), ("d2p05-14",), True
    ),
    "covertype": TableLayout("Forest cover types, by wilderness area", ("1", "2", "3", "4"), ("3", "4")),
    "wisdm": TableLayout("Activities from a phone's accelerometer, by group of users", _USER_GROUPS, _USER_GROUPS[-1:]),
    "defects": TableLayout(
        "Defects in the classes of five Java projects",
        ("ant", "camel", "jedit", "xalan", "poi"),
        ("ant", "xalan", "poi"),
    ),
}
REGRESSION_TABLES = {
    "dc-bike": TableLayout("Hourly bike rentals in Washington, in time order", ("2011-a", "2011-b"), ("2012",), True),
    "seoul-bike": TableLayout(
        "Hourly bike rentals in Seoul, in time order", ("Winter", "Spring", "Summer"), ("Autumn",), True
    ),
    "turbine": TableLayout(
        "NOx emissions of a gas turbine, in time order", ("2011", "2012", "2013"), ("2014", "2015"), True
    ),
    "beijing": TableLayout(
        "PM2.5 at four stations in Beijing, in time order", ("Dongsi", "Gucheng", "Shunyi"), ("Huairou",), True
    ),
    "student": TableLayout("Final grades in two school subjects", ("por",), ("mat",)),
    "wine-score": TableLayout("Quality scores of red and white wines", ("red", "white"), ("red", "white")),
    "abalone": TableLayout("Ages of abalones, by sex", ("M", "F", "I"), ("I", "F")),
    "housing": TableLayout(
        "House values in California, by distance from the ocean",
        ("<1H OCEAN", "INLAND", "NEAR OCEAN", "NEAR BAY"),
        ("NEAR BAY", "INLAND"),
    ),
}
TABLE_DATASETS = CLASSIFICATION_TABLES | REGRESSION_TABLES
RATING_DATASETS = {
    "eachmovie": "EachMovie ratings, a subset: the source of CodeBook transfer",
    "book-crossing": "Book-Crossing ratings, a subset",
    "movielens": "MovieLens 100K ratings",
}
DOWNLOADS = {
    "newsgroups": "20 Newsgroups: 18,774 messages as word counts",
    "newsgroups-text": "20 Newsgroups: 18,846 messages as raw text",
    "sentiment": "Amazon reviews of four kinds of product, as word counts",
    "sentiment-text": "The same Amazon reviews as raw text",
    "reuters": "Reuters news in five languages, with translations (166 MB)",
    "office-caltech-images": "Office-Caltech: 2,533 photographs of ten kinds of object, in four domains",
    "cdol": "Three streams of messages with concept drift, on which CDOL was published",
    **{name: layout.summary for name, layout in TABLE_DATASETS.items()},
    **RATING_DATASETS,
}
DATASETS = {
    "digits": "scikit-learn's digits, as four distorted domains (no download)",
    "synthetic": "sources and a drifting target from a known concept (no download)",
    **DOWNLOADS,
    "files": "your own: CSV, TSV, Excel, Parquet, ARFF, JSON Lines, SVMlight, .npz or .mat",
    "images": "your own images, in a directory for each domain and class",
}

DISTORTIONS = ("plain", "rotated", "shifted", "blurred")
AMAZON_DIRECTORIES = {"books": "books", "DVDs": "dvd", "electronics": "electronics", "kitchen": "kitchen"}
OFFICE_CALTECH_DOMAINS = ("amazon", "Caltech", "dslr", "webcam")
CDOL_STREAMS = ("emaildata", "usenet1", "usenet2")
LANGUAGES = ("EN", "FR", "GR", "IT", "SP")
REUTERS_DOMAINS = tuple(f"{origin}-{view}" for view in LANGUAGES for origin in LANGUAGES)
NEWSGROUPS = (
    *("alt.atheism", "comp.graphics", "comp.os.ms-windows.misc", "comp.sys.ibm.pc.hardware", "comp.sys.mac.hardware"),
    *("comp.windows.x", "misc.forsale", "rec.autos", "rec.motorcycles", "rec.sport.baseball", "rec.sport.hockey"),
    *("sci.crypt", "sci.electronics", "sci.med", "sci.space", "soc.religion.christian", "talk.politics.guns"),
    *("talk.politics.mideast", "talk.politics.misc", "talk.religion.misc"),
)
NEWSGROUP_CLASSES = ("sci", "comp")
PAPER_NEWSGROUPS = {  # the negative group, then the positive one
    "os_versus_crypt": ["sci.crypt", "comp.os.ms-windows.misc"],
    "ibm_versus_electronics": ["sci.electronics", "comp.sys.ibm.pc.hardware"],
    "mac_versus_med": ["sci.med", "comp.sys.mac.hardware"],
    "x_versus_space": ["sci.space", "comp.windows.x"],
}
