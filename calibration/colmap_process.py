"""COLMAP's part of the work. It is run as a script, since COLMAP ends its process on input that it cannot use.

With a folder that holds job.json, images/ and masks/, it reconstructs. With a second folder, it reads that model.
Either way it leaves found.npz in the first.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap


def reconstructed(folder: Path) -> Any:  # noqa: ANN401
    job, database, images = json.loads((folder / "job.json").read_bytes()), folder / "database.db", folder / "images"
    features, pairs = pycolmap.FeatureExtractionOptions(), pycolmap.ImportedPairingOptions()
    features.sift.max_num_features = 4096 if job["scan"] else 8192
    for lens in job["lenses"]:
        features.sift.first_octave = -int(lens["fine"])
        reader = pycolmap.ImageReaderOptions(
            camera_model=lens["model"], camera_params=lens["params"], mask_path=folder / "masks"
        )
        pycolmap.extract_features(database, images, lens["images"], pycolmap.CameraMode.SINGLE, reader, features)
    pairs.match_list_path = folder / "pairs.txt"
    pairs.match_list_path.write_text("".join(f"{a} {b}\n" for a, b in job["pairs"]))
    checks = pycolmap.TwoViewGeometryOptions()
    checks.ransac.random_seed = 0
    pycolmap.match_image_pairs(database, pairing_options=pairs, verification_options=checks)

    fixed = {number for number, lens in enumerate(job["lenses"], 1) if lens["fixed"]}
    options = pycolmap.IncrementalPipelineOptions(min_model_size=2, random_seed=0, extract_colors=False)
    options.constant_cameras, options.max_num_models = fixed, 3
    options.ba_global_frames_ratio = options.ba_global_points_ratio = 1.4
    options.triangulation.ignore_two_view_tracks = job["scan"]
    models = pycolmap.incremental_mapping(database, images, folder / "models", options)
    model = max(models.values(), key=lambda each: each.num_reg_images(), default=pycolmap.Reconstruction())
    if model.num_reg_images() > 2:
        last, config = pycolmap.BundleAdjustmentOptions(refine_principal_point=True), pycolmap.BundleAdjustmentConfig()
        last.ceres.loss_function_type, last.ceres.loss_function_scale = pycolmap.LossFunctionType.CAUCHY, 0.5
        for image in model.reg_image_ids():
            config.add_image(image)
        for camera in fixed & set(model.cameras):
            config.set_constant_cam_intrinsics(camera)
        config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
        pycolmap.create_default_bundle_adjuster(last, config, model).solve()
    return model


def save(model: Any, path: Path) -> None:  # noqa: ANN401
    images = [model.images[number] for number in sorted(model.reg_image_ids())]
    row_of = {number: row for row, number in enumerate(model.points3D)}
    listed = [
        {
            "name": image.name,
            "model": image.camera.model.name,
            "size": [image.camera.width, image.camera.height],
            "params": image.camera.params.tolist(),
            "cam_from_world": image.cam_from_world().matrix().tolist(),
        }
        for image in images
    ]
    sightings = [
        (row_of[point.point3D_id], n, *point.xy)
        for n, image in enumerate(images)
        for point in image.get_observation_points2D()
    ]
    points = np.reshape([point.xyz for point in model.points3D.values()], (-1, 3))
    np.savez(path, images=json.dumps(listed), points=points, sightings=np.reshape(sightings, (-1, 4)))


if __name__ == "__main__":
    work, *given = map(Path, sys.argv[1:])
    pycolmap.logging.logtostderr = True
    save(pycolmap.Reconstruction(given[0]) if given else reconstructed(work), work / "found.npz")
