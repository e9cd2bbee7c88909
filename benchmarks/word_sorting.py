"""A text task that needs the meaning of words: carry each thing to the room for its kind.

The rooms' names say nothing of the kinds. Every third word is held out, and `unseen=true` shows only those.
The words are model-labelled.

    jaxcade train ppo python:word_sorting:WordSorting --model HuggingFaceTB/SmolLM2-135M-Instruct --out runs/words
    jaxcade eval runs/words --env python:word_sorting:WordSorting --env-arg unseen=true --episodes 400
"""

import gymnasium
from gymnasium import spaces

KINDS = (
    "dog cat horse sheep tiger lion bear wolf fox rabbit deer monkey zebra elephant giraffe camel goat donkey otter "
    "badger eagle owl sparrow parrot penguin frog snake lizard turtle whale dolphin shark spider beetle squirrel "
    "leopard panda kangaroo hedgehog crocodile gorilla hamster falcon moose raccoon cheetah pigeon butterfly",
    "bread cheese apple banana carrot potato rice pasta soup salad butter yogurt pizza cake cookie grape lemon onion "
    "tomato pepper sausage pancake chocolate honey cereal sandwich cabbage peach cherry noodles pudding muffin "
    "spinach melon biscuit porridge burger omelette broccoli mango pie waffle lettuce stew bacon almond garlic pear",
    "shirt coat hat scarf glove sock boot dress skirt jacket sweater trousers jeans belt tie blouse sandal cap vest "
    "shorts gown robe apron mitten slipper hoodie cardigan pajamas raincoat uniform tunic cloak sneaker blazer "
    "leggings bonnet shawl suit tuxedo parka poncho stocking overalls kimono jersey swimsuit waistcoat shoe",
    "car bus truck train bicycle motorcycle boat ship plane helicopter tram van taxi tractor scooter canoe ferry "
    "yacht submarine ambulance wagon sled jeep limousine kayak rocket glider lorry locomotive carriage minivan moped "
    "sailboat airliner bulldozer sedan barge trolley jet tanker rickshaw hovercraft snowmobile raft chariot pickup "
    "gondola steamboat",
)


class WordSorting(gymnasium.Env):
    observation_space = spaces.Text(40)
    action_space = spaces.Discrete(len(KINDS))
    action_names = "north", "east", "south", "west"

    def __init__(self, unseen: bool = False) -> None:
        self.things = [
            (word, room)
            for room, words in enumerate(KINDS)
            for place, word in enumerate(words.split())
            if (place % 3 == 2) == unseen
        ]

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[str, dict]:
        super().reset(seed=seed)
        word, self.room = self.things[self.np_random.integers(len(self.things))]
        return f"Choose a room for the {word}", {}

    def step(self, action: int) -> tuple[str, float, bool, bool, dict]:
        return "", float(action == self.room), True, False, {}
