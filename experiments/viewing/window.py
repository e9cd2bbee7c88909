"""A window that shows pictures at a steady pace, and knows which keys are held."""

import os
from typing import TYPE_CHECKING, Self

import numpy as np

from jaxcade.envs.names import import_extra

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
if TYPE_CHECKING:
    import pygame
else:
    pygame = import_extra("pygame", "play")

_FIRST_SIDE = 720
_UNSEEN_DRIVERS = "dummy", "offscreen"


class Window:
    """A window shows pictures and reads keys. `show` raises InterruptedError once it is closed, or Escape pressed."""

    def __init__(self, title: str, pictures_per_second: float) -> None:
        self._title, self._pace = title, pictures_per_second
        self._down: set[str] = set()
        self._tapped: set[str] = set()
        self._is_paused = False
        self._screen: pygame.Surface | None = None

    def __enter__(self) -> Self:
        try:
            pygame.display.init()
        except pygame.error as error:
            raise OSError(f"cannot open a window: {error}") from error
        if pygame.display.get_driver() in _UNSEEN_DRIVERS and not os.environ.get("SDL_VIDEODRIVER"):
            raise OSError("there is no display to open a window on; `jaxcade eval --video` needs none")
        self._clock = pygame.time.Clock()
        return self

    def __exit__(self, *_: object) -> None:
        pygame.display.quit()

    def show(self, picture: np.ndarray) -> None:
        image = pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        if self._screen is None:
            size = image.get_rect().fit((0, 0, 2 * _FIRST_SIDE, _FIRST_SIDE)).size
            self._screen = pygame.display.set_mode(size, pygame.RESIZABLE)
        self._tapped.clear()
        self._draw(image, self._screen)
        while self._is_paused:
            self._draw(image, self._screen)

    def held(self) -> set[str]:
        """Returns the keys that are held, with those that were pressed and let go again since the last picture."""
        return self._down | self._tapped

    def _draw(self, image: pygame.Surface, screen: pygame.Surface) -> None:
        place = image.get_rect().fit(screen.get_rect())
        screen.fill("black")
        screen.blit(pygame.transform.scale(image, place.size), place)
        pygame.display.set_caption(self._title + " (paused)" * self._is_paused)
        pygame.display.flip()
        self._clock.tick(self._pace)
        for event in pygame.event.get():
            self._answer(event)

    def _answer(self, event: pygame.event.Event) -> None:
        key = pygame.key.name(event.key) if event.type in (pygame.KEYDOWN, pygame.KEYUP) else ""
        if event.type == pygame.QUIT or key == "escape":
            raise InterruptedError
        if event.type == pygame.KEYDOWN:
            self._down.add(key)
            self._tapped.add(key)
            self._is_paused ^= key == "p"
        else:
            self._down.discard(key)
