"""Tiny data sets in the layouts that the real ones are distributed in.

`LAYOUTS[format](folder)` writes one and returns its `data.root`. Each has the two classes that its function names,
the first dark and the second bright.
"""

import cv2
import numpy as np

from praviC_jax.video.write import write_video

FRAMES = 8


def video(shade, frames=FRAMES):
    """Frames of 24x32 pixels that brighten by 2 levels each."""
    return (
        np.zeros((frames, 24, 32, 3), np.uint8)
        + np.uint8(40 + 100 * shade + 2 * np.arange(frames))[:, None, None, None]
    )


def write_frames(folder, frames, digits=5):
    folder.mkdir(parents=True)
    for number, image in enumerate(frames, 1):
        cv2.imwrite(str(folder / f"{number:0{digits}d}.jpg"), image[..., ::-1])


def write_lines(path, lines, newline="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline=newline)


def class_folders(root, classes=("dark", "light"), videos=5):
    for shade, label in enumerate(classes):
        for number in range(videos):
            write_video(root / label / f"{number}.mp4", video(shade), 25)
    return root


def ucf101(root):
    """Archery and HandstandPushups, whose files are really spelt unlike their folder."""
    lists = {"train": [], "test": []}
    for shade, (label, spelt) in enumerate({"Archery": "Archery", "HandstandPushups": "HandStandPushups"}.items()):
        for group, cut in ((1, 1), (1, 2), (8, 1), (8, 2), (9, 1), (9, 2), (10, 1)):
            name = f"{label}/v_{spelt}_g{group:02d}_c{cut:02d}.avi"
            write_video(root / "UCF-101" / name, video(shade), 25)
            lists["test" if group < 8 else "train"].append(name if group < 8 else f"{name} {shade + 1}")
    for split, lines in lists.items():
        write_lines(root / "ucfTrainTestlist" / f"{split}list01.txt", lines, "\r\n")
    write_lines(root / "ucfTrainTestlist" / "classInd.txt", ["1 Archery", "2 HandstandPushups"], "\r\n")
    return root


def kinetics(root, by_class=False):
    """abseiling and air drumming: flat as the CVDF mirror has them, or in class folders and named by ID alone."""
    for split, count in (("train", 4), ("val", 2)):
        lines = ["label,youtube_id,time_start,time_end,split,is_cc"]
        for shade, label in enumerate(("abseiling", "air drumming")):
            for number in range(count):
                name = f"-{split[0]}_abcdef{shade}{number}"
                lines.append(f'"{label}",{name},17,27,{split},0')
                file = f"{label.replace(' ', '_')}/{name}.mp4" if by_class else f"{name}_000017_000027.mp4"
                write_video(root / split / file, video(shade), 30)
        write_lines(root / "annotations" / f"{split}.csv", lines)
    write_lines(root / "annotations" / "test.csv", ["youtube_id,time_start,time_end,split", "--6bJUbfpnQ,17,27,test"])
    return root


def jester(root):
    """Swiping Left and Swiping Right."""
    labels = ("Swiping Left", "Swiping Right")
    for split, numbers in (("train", range(1, 9)), ("validation", range(9, 13))):
        for number in numbers:
            write_frames(root / "20bn-jester-v1" / str(number), video(number % 2))
        write_lines(root / f"jester-v1-{split}.csv", [f"{number};{labels[number % 2]}" for number in numbers])
    write_lines(root / "jester-v1-test.csv", ["13"])
    write_lines(root / "jester-v1-labels.csv", labels)
    return root


def egogesture(root, official=False):
    """Scroll_hand_towards_left and _right: frames with Real-time-GesRec's lists, or videos with the official labels."""
    recording = np.concatenate([video(0), video(1)])
    segments = [(2, 2, FRAMES), (1, FRAMES + 1, 2 * FRAMES - 1)]
    for split, subjects in (("train", (3, 4)), ("val", (1,)), ("test", (2,))):
        lines = []
        for subject in subjects:
            name = f"Subject{subject:02d}/Scene1/Color/rgb1"
            lines += [f"{name} {label} {first} {last}" for label, first, last in segments]
            if official:
                write_video(root / "videos" / f"{name}.avi", recording, 30)
                labels = root / "labels-final-revised1" / f"subject{subject:02d}" / "Scene1" / "Group1.csv"
                write_lines(labels, [",".join(map(str, segment)) for segment in segments], "\r\n")
            else:
                write_frames(root / "images" / name, recording, digits=6)
        if not official:
            write_lines(root / "annotation_EgoGesture" / f"{split}listall_but_None.txt", lines)
    names = ["1 Scroll_hand_towards_right", "2 Scroll_hand_towards_left"]
    write_lines(root / "annotation_EgoGesture" / "classIndAllbutNone.txt", names)
    return root


def ultrasound(root):
    """healthy and sick: a manifest of greyscale DICOM cine loops, two for each patient. Its format is `auto`."""
    import pydicom

    lines = ["path,label,group"]
    root.mkdir(parents=True, exist_ok=True)
    for number in range(16):
        patient = number // 2
        data = pydicom.Dataset()
        data.SOPClassUID, data.FrameTime = pydicom.uid.UltrasoundMultiFrameImageStorage, 40
        data.set_pixel_data(video(patient % 2)[..., 0].copy(), "MONOCHROME2", 8)
        data.save_as(root / f"{number}.dcm", enforce_file_format=True)
        lines.append(f"{number}.dcm,{('healthy', 'sick')[patient % 2]},patient {patient}")
    write_lines(root / "loops.csv", lines)
    return root / "loops.csv"


LAYOUTS = {"auto": class_folders, "ucf101": ucf101, "kinetics": kinetics, "jester": jester, "egogesture": egogesture}
