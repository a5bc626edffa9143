"""Pictures for fitting and for scoring the search for damage. No picture serves for both.

Most are in three Debian packages, which need only be unpacked:

    apt-get download opencv-doc mate-backgrounds gimp-help-en
    for package in *.deb; do dpkg -x $package FOLDER; done
"""

import io
import zlib
from itertools import pairwise
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage
from skimage import data

from robustmf.datasets import add_scratches, add_text

SAMPLE_PHOTOS = """aero1.jpg aloeL.jpg apple.jpg baboon.jpg basketball1.png blox.jpg board.jpg
box_in_scene.png building.jpg butterfly.jpg chicky_512.png ela_original.jpg fruits.jpg graf1.png
home.jpg left.jpg left01.jpg leuvenA.jpg licenseplate_motion.jpg messi5.jpg orange.jpg
rubberwhale1.png smarties.png squirrel_cls.jpg starry_night.jpg stuff.jpg"""
MANUAL_PHOTOS = """227943776_1.jpg Histogram_Calculation_Original_Image.jpg
Histogram_Comparison_Source_1.jpg Laplace_Operator_Tutorial_Original_Image.jpg
Morphology_1_Tutorial_Original_Image.jpg Remap_Tutorial_Original_Image.jpg
Remap_Tutorial_Theory_1.jpg ambush_5_left.jpg astra_color.jpg bicubicOutput.jpg clahe_2.jpg
coins.jpg compressedPlaneA2B1.jpg detect_test1.jpg edsr_butterfly.jpg face_swapped.jpg
fsrcnn_urban.jpg fusion_mertens.jpg handDst.jpg plant.jpg retina_TreeHdr_small.jpg"""
# Figures in which lines or words really were drawn over a photograph.
ANNOTATED = """Feature_FlannMatcher_Result_ratio_test.jpg Harris_Detector_Result.jpg
Hough_Circle_Tutorial_Result.png Template_Matching_Correl_Result_0.jpg
Template_Matching_Correl_Result_4.jpg Template_Matching_Template_Theory_Result.jpg aero_det.jpg
demo.jpg detecteddiamonds.png diamondsaxis.jpg gbocclusion.png houghlines3.jpg
inpaint_result.jpg julia_facedetect_sample.jpg matching2.png motion_original.jpg
opencv_resnet50_test_res_c.jpg opticalflow_lk.jpg originalVSdistorted.jpg person_multi_det.jpg
sbt_run_face.png sift_keypoints.jpg template_ccoeff_1.jpg template_ccoeffn_2.jpg
template_ccorr_3.jpg template_ccorrn_4.jpg yolo.jpg"""
FONTS = [
    str(Path(matplotlib.get_data_path()) / f"fonts/ttf/{name}.ttf")
    for name in (
        *("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSansMono", "DejaVuSerif-Bold"),
        *("STIXGeneralItalic", "STIXGeneral", "cmss10", "cmtt10"),
    )
]


def load(path):
    """8-bit grey or RGB, over white."""
    image = Image.open(path)
    paper = Image.new("RGBA", image.size, "white")
    whole = Image.alpha_composite(paper, image.convert("RGBA"))
    return np.array(whole.convert("L" if image.mode == "L" else "RGB"))


def fitting_photos(folder):
    manual = folder / "usr/share/doc/opencv-doc"
    paths = [manual / "examples/data" / name for name in SAMPLE_PHOTOS.split()]
    paths += [manual / "opencv4/html" / name for name in MANUAL_PHOTOS.split()]
    paths += sorted(folder.glob("usr/share/backgrounds/mate/nature/*.jpg"))
    yield from map(load, paths)
    yield from (data.coins(), data.gravel(), data.moon(), data.immunohistochemistry())
    yield data.stereo_motorcycle()[0]


def figures(folder, fitting):
    """One half of the screenshots, diagrams, charts and photographs in OpenCV's manual.

    The half goes by the start of the name, which keeps a tutorial's figures together.
    """
    for path in sorted((folder / "usr/share/doc/opencv-doc/opencv4/html").glob("*.[pj][np]g")):
        generated = path.name.startswith(("form_", "inherit_graph"))
        if generated or path.name in MANUAL_PHOTOS.split() or min(Image.open(path).size) < 150:
            continue
        if zlib.crc32(path.name[:5].lower().encode()) % 2 == fitting:
            yield path


def filter_examples(folder):
    """The half of the examples in GIMP's manual that played no part in choosing the threshold."""
    for path in sorted(folder.glob("usr/share/gimp/**/filters/examples/*.[pj][np]g")):
        if min(Image.open(path).size) >= 150 and zlib.crc32(path.name.encode()) % 2 == 0:
            yield path


def as_bytes(values):
    return np.clip(values, 0, 255).round().astype(np.uint8)


def compressed(pixels, quality):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "jpeg", quality=int(quality))
    return np.array(Image.open(file))


def clipped(pixels, rng):
    """More contrast than the range holds."""
    return as_bytes((pixels - rng.uniform(0, 70)) * rng.uniform(1.2, 2.2))


def lettered(pixels, ink, size, rng, caption=False):
    font = rng.choice(FONTS) if rng.random() < 0.7 else None
    antialias = rng.random() < 0.8
    return add_text(
        pixels, ink, size, caption=caption, font=font, antialias=antialias, random_state=rng
    )


def drawn_over(pixels, ink, widest, rng):
    """Text, a caption, scratches or straight lines, and where they are."""
    kind = rng.random()
    if kind < 0.65:
        size = round(9 * (widest / 2.2) ** rng.random())
        return lettered(pixels, ink, size, rng, caption=kind < 0.3)
    if kind < 0.9:
        count, antialias = rng.integers(1, 9), rng.random() < 0.5
        return add_scratches(pixels, ink, count, antialias=antialias, random_state=rng)
    lines = Image.new("1", pixels.shape[1::-1])
    for ends in rng.random((rng.integers(1, 7), 2, 2)) * lines.size:
        ends[1] = np.where(rng.random(2) < 0.3, ends[0], ends[1])
        ImageDraw.Draw(lines).line(ends.ravel().tolist(), 1, int(rng.integers(1, widest // 2)))
    drawn = pixels.copy()
    drawn[np.array(lines)] = ink
    return drawn, np.array(lines)


def ruled(pixels, ink, rng):
    """Scratches from edge to edge, as on film. They are to be told from the lines of a collage."""
    drawn, lines = pixels.copy(), np.zeros(pixels.shape[:2], bool)
    along = lines if rng.random() < 0.3 else lines.T
    for start in rng.integers(8, len(along) - 8, rng.integers(1, 4)):
        along[start : start + rng.integers(1, 5)] = True
    drawn[lines] = ink
    return drawn, lines


def smooth_field(shape, rng):
    """Values of about -1 to 1 that change slowly."""
    knots = rng.uniform(-1, 1, rng.integers(2, 5, 2)).astype(np.float32)
    return np.array(Image.fromarray(knots).resize(shape[1::-1], Image.Resampling.BICUBIC))


def scan(rng, shape=(300, 400)):
    """Print and rules on paper, with uneven light, blur, grain and clipping."""
    paper = np.full((*shape, 3), 255, np.uint8)
    page = lettered(paper, 0, int(rng.integers(9, 40)), rng, caption=rng.random() < 0.15)[0]
    if rng.random() < 0.4:
        page = drawn_over(page, rng.choice([0, 0, 160], 3), 11, rng)[0]
    page = ndimage.gaussian_filter(page / 255, rng.uniform(0, 0.9), axes=(0, 1))
    light = rng.uniform(170, 255) + rng.uniform(0, 60) * rng.random() * smooth_field(shape, rng)
    grain = ndimage.gaussian_filter(rng.normal(0, 12 * rng.random(), shape), rng.uniform(0, 1))
    black, tint = rng.uniform(-60, 40), 1 - rng.random() * np.array([0, 0.06, 0.2])
    page = as_bytes(black + page * (light[..., None] * tint - black) + grain[..., None])
    page = 255 - page if rng.random() < 0.15 else page
    return page[..., 1] if rng.random() < 0.5 else page


def gradient(shape, rng):
    first, last = rng.uniform(0, 255, (2, 3))
    along = (smooth_field(shape, rng)[..., None] + 1) / 2
    return as_bytes(first + rng.choice([0, 0.4, 1]) * along * (last - first))


def slide(rng, shape=(300, 400)):
    """Words or lines on a plain or graded ground."""
    ink = [0, 255, 255, rng.integers(256, size=3)][rng.integers(4)]
    return drawn_over(gradient(shape, rng), ink, 15, rng)[0]


def drawing(rng):
    """Shaded shapes with outlines, as in a logo, an icon, a map or a cartoon."""
    size = 2 * rng.integers(150, 450, 2)
    paper, ink = (str(rng.choice(["white", "white", "black"])) for _ in range(2))
    canvas, frame = Image.new("RGB", size.tolist(), paper), Image.new("L", size.tolist())
    width = int(rng.integers(2, 24))
    for _ in range(rng.integers(2, 9)):
        shape = Image.new("L", canvas.size)
        centre, radii = rng.random(2) * size, rng.uniform(0.1, 0.6, 2) * size
        turn = np.linspace(0, 2 * np.pi, rng.choice([4, 5, 7, 60, 60]))[:, None] + rng.random() * 6
        wobble = 1 + rng.uniform(0, 0.3) * np.sin(rng.integers(1, 5) * turn)
        points = (centre + radii * wobble * np.cos(turn - [0, np.pi / 2])).ravel().tolist()
        ImageDraw.Draw(shape).polygon(points, 255)
        canvas.paste(Image.fromarray(gradient(size // 8, rng)).resize(canvas.size), mask=shape)
        ImageDraw.Draw(canvas).line(points, ink, width, "curve")
    if rng.random() < 0.5:
        ImageDraw.Draw(frame).ellipse((*(size // 20), *(size - size // 20)), 255)
        canvas = Image.composite(canvas, Image.new("RGB", canvas.size, paper), frame)
    return np.array(canvas.reduce(2))


def night_sky(rng, shape=(400, 400)):
    sky, count = np.zeros(shape), int(10 ** rng.uniform(1.5, 3.5))
    blur = rng.uniform(0.3, 1.6)
    places = tuple(rng.integers(length, size=count) for length in shape)
    sky[places] = blur**2 * rng.lognormal(rng.uniform(5, 7), 1.2, count)
    glow = rng.uniform(0, 50) * (1 + rng.random() * smooth_field(shape, rng))
    return as_bytes(ndimage.gaussian_filter(sky, blur) + rng.normal(glow, rng.uniform(0, 6)))


def collage(photos, rng):
    """Panels with lines of one colour between them, and perhaps round them."""
    height, width = rng.integers(200, 450, 2)
    gap = int(rng.choice([1, 2, 2, 3, 4, 5, 6, 8, 10]))
    ground = [255, 255, 255, 0, 0, rng.integers(256, size=3)][rng.integers(6)]
    whole = np.full((height + gap, width + gap, 3), ground, np.uint8)

    def edges(length, count):
        return np.rint(length * np.r_[0, np.cumsum(rng.dirichlet([20] * count))]).astype(int)

    n_rows, n_columns, ragged = rng.integers(1, 4), rng.integers(2, 5), rng.random() < 0.3
    across = edges(width, n_columns)
    for top, bottom in pairwise(edges(height, n_rows)):
        across = edges(width, rng.integers(1, 4)) if ragged else across
        for left, right in pairwise(across):
            panel = Image.fromarray(photos[rng.integers(len(photos))]).convert("RGB")
            size = max(right - left - gap, 1), max(bottom - top - gap, 1)
            whole[top + gap : top + gap + size[1], left + gap : left + gap + size[0]] = (
                ImageOps.fit(panel, size)
            )
    whole = whole if rng.random() < 0.3 else whole[gap:-gap, gap:-gap]
    return np.ascontiguousarray(whole if rng.random() < 0.5 else whole.swapaxes(0, 1))


def pixelated(photo, rng):
    """Enlarged without smoothing, perhaps with a grid between the cells."""
    factor, side = rng.uniform(2, 12), int(rng.integers(200, 400))
    factor = round(factor) if rng.random() < 0.6 else factor
    cells = int(side / factor)
    small = ImageOps.fit(Image.fromarray(photo), (cells * rng.integers(1, 4),) * 2)
    small = np.array(small)[:cells, :cells]
    small = clipped(small, rng) if rng.random() < 0.7 else small
    index = (np.arange(int(cells * factor)) / factor).astype(int)
    large = small[index][:, index]
    if factor > 7 and rng.random() < 0.4:
        lines = np.diff(index, prepend=0) > 0
        large[lines] = large[:, lines] = rng.choice([0, 255])
    return large


def computed(photo, rng):
    """What an editor's filter or a program makes of a photograph."""
    values, kind = photo.astype(np.float32), rng.integers(8)
    blurred = ndimage.gaussian_filter(values, rng.uniform(0.5, 3), axes=(0, 1))
    down, across = np.gradient(blurred, axis=(0, 1))
    if kind == 0:  # Edges, light on dark or dark on light.
        edges = np.hypot(down, across)
        values = edges * rng.uniform(200, 700) / (np.quantile(edges, 0.98) + 1)
        values = 255 - values if rng.random() < 0.4 else values
    elif kind == 1:  # Embossed.
        values = 128 + rng.uniform(3, 20) * (down + across)
    elif kind == 2:  # The direction of the edges, which wraps round.
        turn = ndimage.uniform_filter((across + 1j * down) ** 2, rng.integers(3, 30), axes=(0, 1))
        values = 127.5 + 127.5 / np.pi * np.angle(turn)
    elif kind == 3:  # Posterised.
        levels = rng.integers(1, 6)
        values = np.rint((blurred if rng.random() < 0.5 else values) / 255 * levels) * 255 / levels
    elif kind == 4:  # Sharpened far too much.
        values = values + rng.uniform(2, 8) * (values - blurred)
    elif kind == 5:  # Bands along the contours.
        values = 128 + rng.uniform(120, 300) * np.sin(blurred * rng.uniform(0.03, 0.25))
    elif kind == 6:  # False colour.
        name = rng.choice(["jet", "hot", "hsv", "viridis", "nipy_spectral", "seismic"])
        values = (
            255 * matplotlib.colormaps[name](np.atleast_3d(clipped(photo, rng))[..., 0])[..., :3]
        )
    else:  # Shadows lifted until their grain shows.
        floor = np.quantile(values, rng.uniform(0.02, 0.3))
        values = 255 * ((values - floor).clip(0) / (256 - floor)) ** rng.uniform(0.15, 0.5)
    return as_bytes(values)


def chart(rng):
    """Lines, points, bars, contours or a labelled heat map."""
    figure, png = Figure((4.5, 3.4), dpi=rng.integers(70, 130)), io.BytesIO()
    ax, kind = figure.subplots(), rng.integers(6)
    colours, ink = rng.choice(["viridis", "gray", "jet", "terrain", "RdBu"]), rng.choice(["k", "w"])
    field = ndimage.gaussian_filter(rng.normal(size=(80, 100)), rng.uniform(3, 12))
    if kind == 0:
        ax.plot(field[:, ::20] + rng.normal(0, 0.01, (80, 5)), lw=rng.uniform(0.5, 2))
    elif kind == 1:
        ax.plot(*rng.normal(size=(2, 600)), rng.choice(list(",.+x")), color=rng.choice(["k", "C0"]))
    elif kind == 2:
        ax.bar(range(30), rng.random(30), hatch=rng.choice(["", "//", ".."]), edgecolor="k")
    elif kind == 3:
        ax.imshow(cells := rng.random((7, 9)), colours)
        for (row, column), value in np.ndenumerate(cells):
            ax.text(column, row, f"{value:.1f}", color=ink, ha="center", va="center", size=8)
    else:
        ax.imshow(field, colours, interpolation="bilinear") if kind == 4 else ax.contourf(field)
        ax.clabel(ax.contour(field, colors=ink, linewidths=rng.uniform(0.5, 1.5)), fontsize=7)
    if rng.random() < 0.4:
        ax.grid(color=rng.choice(["k", "0.7"]), linestyle=rng.choice(["-", ":"]))
    figure.savefig(png)
    return load(png)
