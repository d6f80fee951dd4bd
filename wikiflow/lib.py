"""Dumbo's ready-made mappers, combiners and reducers."""

from wikiflow.core.records.helpers import (
    MultiMapper,
    identitymapper,
    identityreducer,
    nlargestcombiner,
    nlargestreducer,
    nsmallestcombiner,
    nsmallestreducer,
    sumreducer,
    sumsreducer,
)
from wikiflow.core.records.joins import (
    JoinCombiner,
    JoinKey,
    JoinMapper,
    JoinReducer,
    PrimaryMapper,
    SecondaryMapper,
)
from wikiflow.core.records.stats import statscombiner, statsreducer

__all__ = [
    "JoinCombiner",
    "JoinKey",
    "JoinMapper",
    "JoinReducer",
    "MultiMapper",
    "PrimaryMapper",
    "SecondaryMapper",
    "identitymapper",
    "identityreducer",
    "nlargestcombiner",
    "nlargestreducer",
    "nsmallestcombiner",
    "nsmallestreducer",
    "statscombiner",
    "statsreducer",
    "sumreducer",
    "sumsreducer",
]
