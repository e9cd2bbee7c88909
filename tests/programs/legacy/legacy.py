from jaxcade.handlers import GameHandler
from jaxcade.learners import DQNLearner, DQNTester

game = GameHandler("breakout", False, 4)  # or a ROM's path, as before
agent = DQNLearner(4, len(game.get_legal_actions()))
game.set_legal_actions(agent)
while game.total_frame_count < 500:
    game.run_one_game(agent, neg_reward=True, early_return=True)
    agent.game_over()
agent.save("dqn.pkl")

tester = DQNTester(4, 4, "dqn.pkl")
game.set_legal_actions(tester)
print(game.run_one_game(tester, clip=False, max_episode_frame=400))

assert len(agent.get_cost_list()) > 0 and tester.cnn.was_loaded
