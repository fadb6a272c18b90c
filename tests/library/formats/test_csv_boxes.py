import numpy as np
import pytest

from popcat import InputError, read_seeds

BOX = [100, 200, 130, 240]
GEOMETRIES = {
    (100, 200, 130, 240): [
        "x 1,y 1,x 2,y 2",
        "x 0,y 0,x 1,y 1",
        "x min,y min,x max,y max",
        "min x,min y,max x,max y",
        "left,top,right,bottom",
        "x tl,y tl,x br,y br",
        "top left x,top left y,bottom right x,bottom right y",
        "l,t,r,b",
        "x,y,x 2,y 2",
    ],
    (100, 200, 30, 40): ["x,y,w,h", "left,top,width,height", "x min,y min,width,height", "x 1,y 1,w,h", "l,t,w,h"],
    (115, 220, 30, 40): [
        "c x,c y,w,h",
        "x c,y c,w,h",
        "x center,y center,width,height",
        "centre x,centre y,width,height",
        "centroid x,centroid y,w,h",
    ],
}
OTHERS = {
    120: [
        "frame",
        "frame num",
        "frame number",
        "frame id",
        "frame idx",
        "frame index",
        "frame no",
        "frame nr",
        "slice",
    ],
    7: ["id", "track", "track id", "tracker id", "object id", "instance id"],
    "cat": ["label", "class", "class name", "category", "category name", "species"],
    0.9: ["conf", "score", "confidence", "weight", "note"],
}


@pytest.mark.parametrize("seed", range(150))
def test_a_header_in_any_spelling_and_order(rows, seed):
    random = np.random.default_rng(seed)

    def pick(options):
        return options[random.integers(len(options))]

    values = pick(list(GEOMETRIES))
    before, after = pick(["", "", "bbox ", "box ", "bb ", "bounding box "]), pick(["", "", " px", " (px)", " [pixels]"])
    names = [before + name + after for name in pick(GEOMETRIES[values]).split(",")]
    names, values = names + [pick(options) for options in OTHERS.values()], [*values, *OTHERS]
    case, joint = pick([str.lower, str.upper, str.title]), pick(["", " ", "_", "-", "."])
    order, mark = random.permutation(len(names)), pick(",;\t|")
    header = mark.join(case(names[column]).replace(" ", joint) for column in order)
    assert rows(f"{header}\n{mark.join(str(values[column]) for column in order)}\n") == [[120, *BOX]], header
    assert (rows.seeds.ids.tolist(), rows.labels) == ([7], ["cat"])


@pytest.mark.parametrize("seed", range(30))
def test_a_column_with_a_strange_name_never_misplaces_a_box(rows, seed):
    random = np.random.default_rng(seed)
    names = random.choice(["frame,x,y,w,h", "frame,x1,y1,x2,y2", "frame,cx,cy,w,h", "frame,x,y"]).split(",")
    names[random.integers(len(names))] = "".join(random.choice(list("qzjkéß图"), 5))
    with pytest.raises(InputError):
        rows(",".join(names) + "\n" + ",".join(["120", "100", "200", "130", "240"][: len(names)]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("frame,x,y,w,h\n0,100,200,30,40\n5,100,200,30,40", [[1, *BOX], [6, *BOX]]),
        ("# frame x y w h\n3 100 200 30 40", [[3, *BOX]]),
        ("Trial,12,2026\n\nframe,x,y,w,h\n3,100,200,30,40", [[3, *BOX]]),
        (",,frame,x,y,w,h\n,,3,100,200,30,40", [[3, *BOX]]),
        ("x   y   w  h\n-   -   -  -\n100 200 30 40", [[1, *BOX]]),
        ("label,x,y,w,h\n#1 hen,100,200,30,40\n# a remark", [[1, *BOX]]),
        ("Frame (from 1),x,y,w,h\n3,100,200,30,40", [[3, *BOX]]),
        ("frame,id,left,top,width,height\n3,1,100,200,30,40,1,2,-1\n3,2,1,1,1,1,0,2,-1", [[3, *BOX]]),
        ("frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n3,1,100,200,30,40,1,-1,-1,-1", [[3, *BOX]]),
        (" ,Area,X,Y,BX,BY,Width,Height,Slice,Frame\n1,90,116,219,100,200,30,40,2,9", [[9, *BOX]]),
        (",x,y,w,h,occluded\n0,100,200,30,40,0\n1,100,200,30,40,1", [[1, *BOX], [1, *BOX]]),
        ("time (s),x,y,w,h\n4.0,100,200,30,40", [[101, *BOX]]),
        ("timestamp_ms,x,y,w,h\n4000,100,200,30,40", [[101, *BOX]]),
        ("time,frame,x,y,w,h\n17.5,3,100,200,30,40", [[3, *BOX]]),
        ("x,y,w,h,\n100,200,30,40,check this", [[1, *BOX]]),
        ("x,y,radius\n100,200,5", [[1, 95, 195, 105, 205]]),
        ("frame,x,y,vx,vy\n2,100,200,1,1", [[2, 100, 200, 100, 200]]),
        ("frame,cx,cy,w,h\n1,0.5,0.5,0.1,0.2", [[1, 864, 432, 1056, 648]]),
        ("class,x,y,w,h\n0,0.5,0.5,0.1,0.2", [[1, 864, 432, 1056, 648]]),
        ("x (%),y (%),w (%),h (%)\n10,10,20,20", [[1, 192, 108, 576, 324]]),
        ("x1,y1,x2,y2,width,height\n100,200,130,240,30,40", [[1, *BOX]]),
        ("x1,y1,x2,y2,width,height\n50,100,65,120,960,540", [[1, *BOX]]),
        ("x,y,w,h,img_w,img_h\n50,100,15,20,960,540", [[1, *BOX]]),
        ("video,frame,x,y,w,h\nother,1,1,1,1,1\nvideo,3,100,200,30,40", [[3, *BOX]]),
        ("source,frame,x,y,w,h\nother.mp4,0,1,1,1,1\nC:\\a\\video.mp4,3,100,200,30,40", [[3, *BOX]]),
        ("file,frame,x,y,w,h\nother,3,1,1,1,1\nvideo,3,100,200,30,40", [[3, *BOX]]),
        ("frame,x,y,w,h\nframe_000002.png,100,200,30,40", [[3, *BOX]]),
        ("image,x,y,w,h\nother_1.jpg,1,1,1,1\nvideo_3.jpg,100,200,30,40", [[3, *BOX]]),
        ("image,frame,x,y,w,h\na.jpg,3,100,200,30,40\na.jpg,3,100,200,30,40\nb.jpg,9,100,200,30,40", None),
    ],
)
def test_what_is_understood(rows, text, expected):
    assert rows(text) == (expected or [[3, *BOX], [3, *BOX], [9, *BOX]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Bild,x,y\n120,1,2", "'Bild' may be one"),
        ("time,x,y\n4.5,1,2", "'time' may be one"),
        ("t,x,y\n12,5,5", "'t' may be one"),
        ("when,x,y\n0:10,5,5", "'when' may be one"),
        ("image_id,x,y\n7,5,5", "'image_id' may be one"),
        ("seconds,x,y\n13,5,5", "line 2: video.mp4 has no frame at 13 s"),
        ("frame,id,a,b2,c,d\n1,1,100,200,130,240", "no columns for a box among 'frame', 'id', 'a'"),
        ("frame,X (µm),Y (µm)\n1,5,5", r"'X \(µm\)' and 'Y \(µm\)'"),
        ("x,y,width\n5,5,5", "with 'width'"),
        ("x,y,w,h,x_offset\n5,5,5,5,5.5", "with 'x_offset'"),
        ("x1,y1,x2,y2,x3,y3,x4,y4\n1,1,9,1,9,9,1,9", "unclear how to make a box|may be one"),
        ("cx,cy,w,h,angle\n50,50,9,9,30", "turned boxes, in 'angle'"),
        ("frame,frame_id,x,y\n1,2,5,5", "more than one column for the frame: 'frame' and 'frame_id'"),
        ("x1,y1,x2,y2\n100,200,30,40", "line 2: the box has a negative width"),
        ("x1,y1,x2,y2,width,height\n100,200,130,240,5,5", "neither the box's nor the picture's"),
        ("x1,y1,x2,y2,width,height\n100,200,130,240,640,640", "pictures of 640x640"),
        ("video,x,y\na,5,5\nb,5,5", r"several videos \('a' and 'b'\)"),
        ("image,x,y\na.jpg,5,5\nb.jpg,5,5", "unclear which frame a.jpg is for"),
        ("x,y\n5,\n3,4", "line 2: y is missing"),
        ("5,five\n3,4", "line 1: y must be a number"),
        ("x,y\n#DIV/0!,5\n3,4", "line 2: x must be a number"),
        ("#N/A,5\n3,4", "line 1: x must be a number"),
        ("x;y\n1.300;5", "'1.300' is ambiguous"),
        ("x,y\n5,5,3,5", "line 2: there are 4 values under 2 names"),
        ("x,y\n(µm),(µm)\n5,5", "line 2: x must be a number"),
    ],
)
def test_what_is_refused_by_name(rows, text, message):
    with pytest.raises(InputError, match=message):
        rows(text)


def test_ids_may_be_names(rows):
    rows("frame,track,x,y\n1,ann,5,5\n1,bo,9,9\n1,,7,7\n2,ann,6,6")
    assert rows.seeds.ids.tolist() == [1, 2, -1, 1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("label", ["Käfer", "é", "ÄÖÜ", "œuf “a”", "±§¶"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_encodings(tmp_path, full_hd, encoding, label, line_end):
    (tmp_path / "seed.csv").write_bytes(f"x;y;label{line_end}5;5;{label}{line_end}".encode(encoding))
    assert read_seeds(tmp_path / "seed.csv", full_hd).class_names == (label,)
