"""Eight public tabular data sets whose label is a number. names.py declares their domains and default tasks."""

import pandas as pd

from otl_bench.datasets.domain import Dataset
from otl_bench.datasets.names import TABLE_DATASETS
from otl_bench.datasets.table_builder import (
    DOMAIN_COLUMN,
    IDENTIFIER,
    TIME_COLUMN,
    build_dataset,
    pop_labels,
    read_tables,
)
from otl_bench.datasets.tables import WINE_CREDIT, read_wines

_ABALONE_COLUMNS = "sex length diameter height whole_weight shucked_weight viscera_weight shell_weight rings"
_FIRST_BIKE_SOURCE_ROWS = 4_000


def load_dc_bike() -> Dataset:
    """Load hourly bike rentals in Washington, in time order: two parts of 2011, and 2012."""
    hours = read_tables("dc-bike")["hour.csv"]
    first_year, second_year = (hours[hours["yr"].astype(int) == year] for year in (0, 1))
    parts = first_year[:_FIRST_BIKE_SOURCE_ROWS], first_year[_FIRST_BIKE_SOURCE_ROWS:], second_year
    table, labels = pop_labels(dict(zip(TABLE_DATASETS["dc-bike"].domain_names, parts, strict=True)), "cnt")
    dropped = {"instant": IDENTIFIER, "dteday": TIME_COLUMN, "yr": DOMAIN_COLUMN}
    dropped |= dict.fromkeys(["casual", "registered"], "a part of the label")
    credit = "Bike Sharing by Fanaee-T and Gama, 2013 (UCI 275)."
    return build_dataset("dc-bike", table, labels, [], credit, dropped)


def load_seoul_bike() -> Dataset:
    """Load hourly bike rentals in Seoul, in time order, with each season as a domain. The date becomes the weekday."""
    hours = read_tables("seoul-bike", encoding="latin-1")["SeoulBikeData.csv"]
    hours = hours.assign(Date=pd.to_datetime(hours["Date"], format="%d/%m/%Y").dt.day_of_week)
    table, labels = pop_labels(_group_rows(hours.rename(columns={"Date": "Weekday"}), "Seasons"), "Rented Bike Count")
    credit = "Seoul Bike Sharing Demand by Sathishkumar, Park and Cho, 2020 (UCI 560)."
    return build_dataset("seoul-bike", table, labels, [], credit, {"Seasons": DOMAIN_COLUMN})


def load_turbine() -> Dataset:
    """Load a gas turbine's hourly NOx emissions, in time order, with each year from 2011 to 2015 as a domain."""
    tables = read_tables("turbine")
    table, labels = pop_labels(
        {year: tables[f"gt_{year}.csv"] for year in TABLE_DATASETS["turbine"].domain_names}, "NOX"
    )
    credit = "Gas Turbine CO and NOx Emission by Kaya, Tüfekci and Uzun, 2019 (UCI 551)."
    return build_dataset("turbine", table, labels, [], credit, {"CO": "another emission, measured with the label"})


def load_beijing() -> Dataset:
    """Load hourly PM2.5 concentrations in time order: three stations in 2014, and Huairou in 2015."""
    tables = read_tables("beijing")
    layout = TABLE_DATASETS["beijing"]
    domains = {}
    for station in layout.domain_names:
        hours = tables[f"PRSA_Data_{station}_20130301-20170228.csv"]
        is_in_year = hours["year"].astype(int) == (2015 if station in layout.targets else 2014)
        domains[station] = hours[is_in_year & pd.to_numeric(hours["PM2.5"], errors="coerce").notna()]
    table, labels = pop_labels(domains, "PM2.5")
    dropped = {"No": IDENTIFIER, "year": TIME_COLUMN, "day": TIME_COLUMN, "station": DOMAIN_COLUMN}
    credit = "Beijing Multi-Site Air Quality by Zhang et al., 2017 (UCI 501)."
    return build_dataset("beijing", table, labels, [], credit, dropped | {"PM10": "it includes the label"})


def load_student() -> Dataset:
    """Load final grades in Portuguese (por) and in mathematics (mat). Many students are in both."""
    tables = read_tables("student")
    table, labels = pop_labels({subject: tables[f"student-{subject}.csv"] for subject in ("por", "mat")}, "G3")
    credit = "Student Performance by Cortez and Silva, 2008 (UCI 320)."
    return build_dataset("student", table, labels, [], credit, {"G2": "a grade from shortly before the label"})


def load_wine_score() -> Dataset:
    """Load the quality scores of red and white wines, without duplicate rows."""
    return build_dataset("wine-score", *read_wines("wine-score"), [], WINE_CREDIT)


def load_abalone() -> Dataset:
    """Load the ring counts of abalones, with males, females and infants as the domains M, F and I."""
    shells = read_tables("abalone", _ABALONE_COLUMNS.split())["abalone.csv"]
    table, labels = pop_labels(_group_rows(shells, "sex"), "rings")
    return build_dataset("abalone", table, labels, [], "Abalone by Nash et al., 1994.", {"sex": DOMAIN_COLUMN})


def load_housing() -> Dataset:
    """Load the median house values of Californian districts, by their distance from the ocean, without the islands."""
    districts = read_tables("housing")["housing.csv"]
    districts = districts[districts["ocean_proximity"] != "ISLAND"]
    table, labels = pop_labels(_group_rows(districts, "ocean_proximity"), "median_house_value")
    credit = "California Housing by Pace and Barry, 1997, in the copy of A. Géron."
    return build_dataset("housing", table, labels, [], credit, {"ocean_proximity": DOMAIN_COLUMN})


def _group_rows(table: pd.DataFrame, column: str) -> dict[str, pd.DataFrame]:
    return {str(name): rows for name, rows in table.groupby(column)}
