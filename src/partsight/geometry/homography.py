"""Homographies: 3x3 matrices on continuous coordinates, in which a pixel's centre is at a half.

Sizes are (width, height).
"""

import cv2
import numpy as np

Size = tuple[int, int]


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def corners_of(size: Size) -> np.ndarray:
    """A frame's corners, clockwise from the top left, shape (4, 2)."""
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float) * size


def shifting(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def scaling(x: float, y: float) -> np.ndarray:
    return np.diag([x, y, 1.0])


def resizing(old: Size, new: Size) -> np.ndarray:
    return scaling(new[0] / old[0], new[1] / old[1])


def turning(degrees: float) -> np.ndarray:
    """A rotation about the origin, clockwise on the screen."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


def transform(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Map points of shape (..., 2)."""
    mapped = np.asarray(points, float) @ homography[:, :2].T + homography[:, 2]
    return mapped[..., :2] / mapped[..., 2:]


def transform_boxes(homography: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The upright box around each box's four mapped corners."""
    corners = transform(homography, boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]])
    return np.hstack([corners.min(axis=1), corners.max(axis=1)]).astype(np.float32)


def jacobians(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The linear map that the homography is near each point, shape (..., 2, 2)."""
    depth = np.asarray(points, float) @ homography[2, :2] + homography[2, 2]
    linear = homography[:2, :2] - transform(homography, points)[..., None] * homography[2, :2]
    return linear / depth[..., None, None]


def scale_at(homography: np.ndarray, point: np.ndarray) -> float:
    return float(np.sqrt(abs(np.linalg.det(jacobians(homography, point)))))


def sample(image: np.ndarray, to_image: np.ndarray, size: Size, fill: np.ndarray | None = None) -> np.ndarray:
    """A picture of `size` whose every point shows the place in `image` that `to_image` takes it to.

    Beyond `image` it shows `fill`, or else the nearest edge.
    """
    matrix = shifting(-0.5, -0.5) @ to_image @ shifting(0.5, 0.5)  # OpenCV counts from pixels' centres
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    sampled = cv2.warpPerspective(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    if fill is None:
        return sampled
    return cv2.copyTo(sampled, coverage(size_of(image), to_image, size), fill.copy())


def sample_smoothly(
    image: np.ndarray, to_image: np.ndarray, size: Size, fill: np.ndarray | None = None
) -> np.ndarray:
    """Like `sample`, but a much larger image is averaged first."""
    times = halvings_for(scale_at(to_image, np.divide(size, 2)))
    return sample(halved(image, times), scaling(0.5**times, 0.5**times) @ to_image, size, fill)


def coverage(image_size: Size, to_image: np.ndarray, size: Size) -> np.ndarray:
    """A mask that is 1 where `sample` finds the image, and 0 beyond it."""
    outermost_centres = corners_of((image_size[0] - 1, image_size[1] - 1)) + 0.5
    outline = transform(np.linalg.inv(to_image), outermost_centres) - 0.5
    mask = np.zeros(size[::-1], np.uint8)
    return cv2.fillConvexPoly(mask, (outline * 16).round().astype(np.int32), 1, shift=4)


def halved(image: np.ndarray, times: int) -> np.ndarray:
    """The image shrunk by exactly 2 ** times: an odd last row or column is left out."""
    for _ in range(times):
        height, width = (max(side // 2, 1) for side in image.shape[:2])
        image = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return image


def halvings_for(step: float) -> int:
    """How often to halve an image before sampling it every `step` pixels, so that nothing is skipped."""
    return max(0, int(np.floor(np.log2(step) + 0.4)))


def shrink(frame: np.ndarray, size: Size) -> np.ndarray:
    """Averaging by a whole factor is several times quicker than by any other, and skips no pixel either."""
    if frame.shape[1::-1] == size:
        return frame
    factor = max(1, round(max(frame.shape[1] / size[0], frame.shape[0] / size[1])))
    near = cv2.resize(frame, (factor * size[0], factor * size[1]))
    return near if factor == 1 else cv2.resize(near, size, interpolation=cv2.INTER_AREA)
