from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "boltzmann:BoltzmannLearner")
