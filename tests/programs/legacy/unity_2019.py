from jaxcade.envs.animalai import AnimalAIWrapper, HalfTurn, RewardScale

with RewardScale(HalfTurn(AnimalAIWrapper(0, None, "food.yaml")), 10) as env:
    image, done = env.reset(), False
    while not done:
        image, reward, done, info = env.step(env.action_space.sample())
    print(env.score)

assert done and info["score"] == env.score
