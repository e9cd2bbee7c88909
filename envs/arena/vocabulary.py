"""The keys that later players added to an item, and the operations of zones and buttons. Each names its form."""

ITEM_SETTINGS = {
    **dict.fromkeys(("skins", "triggerZoneID", "symbolNames", "rewardNames"), "words"),
    **dict.fromkeys(("frozenAgentDelays", "delays", "initialValues", "finalValues", "changeRates"), "numbers"),
    **dict.fromkeys(("timesBetweenSpawns", "ripenTimes", "doorDelays", "timesBetweenDoorOpens"), "numbers"),
    **dict.fromkeys(("moveDurations", "resetDurations", "rewardWeights"), "numbers"),
    **dict.fromkeys(("spawnCounts", "maxRewardCounts"), "counts"),
    **dict.fromkeys(("rewardSpawnPos", "spawnedRewardSize"), "vector"),
    "spawnColors": "colours",
    "spawnProbability": "number",
    "zoneVisibility": "truth",
    "operations": "operations",
}
OPERATIONS: dict[str, dict[str, str]] = {
    "toggleObject": {"spawnable": "item", "objectInitiallyPresent": "truth", "spawnAndForget": "truth"},
    "grantReward": {"reward": "number"},
    "grantContinuousReward": {"rewardPerStep": "number"},
    "endEpisode": {"reward": "number"},
    "freezeAgent": {"freezeSteps": "count"},
    "noneOperation": {},
    "limitedInvocationsOperation": {"operation": "operation", "maxInvocations": "count"},
    "operationFromList": {"operations": "operations", "operationWeights": "numbers"},
}
NEEDED = ("spawnable", "operation", "operations")
"""An operation that has one of these keys cannot do without it."""
