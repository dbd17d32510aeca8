"""Normalised line images without text, from which the networks learn to output nothing."""

import cv2
import numpy as np
from shards import HEIGHT, Pixels, Shard


def draw_specks(image: Pixels, random: np.random.Generator) -> None:
    for _ in range(random.integers(3, 60)):
        centre = int(random.integers(image.shape[1])), int(random.integers(HEIGHT))
        axes = int(random.exponential(1.5)), int(random.exponential(1.5))
        cv2.ellipse(image, centre, axes, random.uniform(0, 180), 0, 360, random.uniform(80, 255), -1, cv2.LINE_AA)


def draw_broken_rules(image: Pixels, random: np.random.Generator) -> None:
    pitch, radius = random.uniform(4, image.shape[1] / 7), random.integers(1, 7)
    half_length = int(radius * random.choice([1, random.uniform(1, 1 + pitch / 2 / radius)]))
    for y in random.uniform(4, HEIGHT - 4, random.choice([1, 1, 2])):
        slope = random.normal(0, 0.006)
        for x in np.arange(8, image.shape[1] - 8, pitch):
            centre, axes = (int(x), int(y + slope * x)), (half_length, int(min(radius, pitch / 3)))
            cv2.ellipse(image, centre, axes, 0, 0, 360, random.uniform(150, 255), -1, cv2.LINE_AA)


def draw_barcode(image: Pixels, random: np.random.Generator) -> None:
    bars = np.repeat(np.arange(400) % 2, random.integers(1, 5, 400) * random.integers(1, 3))
    inner = image[random.integers(4) : HEIGHT - random.integers(4), 8:-8]
    inner[:] = 255 * np.resize(bars, inner.shape[1])


def draw_texture(image: Pixels, random: np.random.Generator) -> None:
    field = np.zeros(image.shape)
    for grain in np.exp(random.uniform(0, 3.5, 3)):
        knots = random.normal(size=(int(HEIGHT / grain) + 2, int(image.shape[1] / grain / random.uniform(1, 3)) + 2))
        field += random.uniform() * cv2.resize(knots, image.shape[::-1], interpolation=cv2.INTER_CUBIC)
    image[:, 8:-8] = 255 * np.clip(field / field.max() * random.choice([1, 1, 4]), 0, 1)[:, 8:-8]


def make_negative_shard(line_count: int, seed: int) -> Shard:
    random, lines = np.random.default_rng(seed), []
    painters = [draw_specks, draw_broken_rules, draw_broken_rules, draw_barcode, draw_texture, draw_texture]
    for index in range(line_count):
        image = np.zeros((HEIGHT, int(np.exp(random.uniform(4.3, 6.9)))), np.uint8)
        painters[index % len(painters)](image, random)
        lines.append(cv2.GaussianBlur(image, (0, 0), random.uniform(0.3, 1.5)).T)
    return Shard(np.array([len(line) for line in lines]), [""] * line_count, np.concatenate(lines))
