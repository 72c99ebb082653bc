use super::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

type Edges = Vec<(u32, u32, f64)>;

fn read(bytes: &[u8]) -> Result<(Outline, Edges)> {
    let mut edges = Vec::new();
    // A tiny buffer puts a boundary inside every kind of line ending.
    let reader = BufReader::with_capacity(3, bytes);
    let outline = parse(reader, false, &mut |edge| {
        edges.push((edge.from, edge.to, edge.weight))
    })?;
    Ok((outline, edges))
}

#[test]
fn an_edge_list_reads_the_same_however_it_was_saved() {
    let utf16 = "\u{feff}from\tto\r\n0\t1\t2.5\r\n3\t0\r\n".encode_utf16();
    let utf16: Vec<u8> = utf16.flat_map(u16::to_le_bytes).collect();
    let texts = [
        "0 1 2.5\n3 0",
        "\u{feff}# a comment\r\n\r\n  0\t1\t2.5 # another\r\n% more\r\n3\t0\t1\r\n\x1a",
        "0,1,2.5\r3, 0 ,1,,\r,,,\r",
        "My roads\n\nfrom,to,weight\n0,1,25e-1\nfrom,to,weight\n3,0,\n",
        "sep=;\n\"Von\";\"Nach\";\"km\"\n\"0\";\"1\";\"2,5\"\n3;0;1\n",
        "0\t1\t2,5\n3\t0 // decimal comma\n",
        "0,1,\"2,5\"\n3,0\n",
        "0 1 {'colour': 'red', 'weight': 2.5}\n3 0 {}\n",
        "0 1 {'weight': np.float64(2.5)}\n3 0 # {'weight': 9}\n",
        "weight,node1,node2\n2.5,0,1\n1,3,0\n",
        ",a,b,weight\n0,0,1,2.5\n1,3,0,1\n",
        "\tfrom\tto\tweight\n0\t0\t1\t2.5\n1\t3\t0\t1\n",
        "id,neighbour,weight\n0,1,2.5\n3,0,1\n",
        "\"from\" \"to\" \"weight\"\n\"1\" 0 1 2.5\n\"2\" 3 0 1\n",
        "Cost of travel\n0\t\t1\t\t2.5\n3\t\t0\t\t1\n",
        ",weight,target,source,type\n0,2.5,1,0,road\n1,1,0,3,rail\n",
        "Target,Source,Length (km)\n1,0,2.5\n0,3,1\n",
        "0.000e+00 1.000e+00 2.500e+00\n3.0 0.0 +1\n",
        "%%MatrixMarket matrix coordinate real general\n% note\n\n4 4 2\n1 2 2.5\n4 1 1\n",
    ];
    for bytes in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        let (outline, edges) = read(bytes).unwrap();
        let text = String::from_utf8_lossy(bytes);
        assert_eq!(
            (outline.vertices, edges),
            (4, vec![(0, 1, 2.5), (3, 0, 1.0)]),
            "{text:?}"
        );
    }
}

#[test]
fn symmetric_and_dense_matrices_give_their_edges() {
    let both_ways = vec![(1, 0, 1.0), (0, 1, 1.0)];
    for (rest, expected) in [
        (
            "coordinate pattern symmetric\n3 3 1\n2 1\n",
            both_ways.clone(),
        ),
        (
            "array integer symmetric\n3 3\n0\n1\n0\n0\n0\n0\n",
            both_ways,
        ),
        (
            "array real general\n3 3\n0\n0\n0\n0\n0\n7\n0\n0\n0\n",
            vec![(2, 1, 7.0)],
        ),
    ] {
        let (outline, edges) = read(format!("%%MatrixMarket matrix {rest}").as_bytes()).unwrap();
        assert_eq!((outline.vertices, edges), (3, expected));
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let matrix = |rest| format!("%%MatrixMarket matrix coordinate real general\n{rest}");
    for (text, expected) in [
        (
            "0 1\r\n\r\n1 2 -3\r\n".into(),
            "line 3 (\"1 2 -3\"): the weight \"-3\" is negative",
        ),
        (
            "0 1\nx y\n".into(),
            "line 2 (\"x y\"): the vertex \"x\" is not a whole",
        ),
        ("0 x 1\n0 1\n".into(), "line 1"),
        ("a b 1\n0 1\n".into(), "line 1"),
        ("0 1.5\n".into(), "not a whole number"),
        ("-1 0\n".into(), "the vertex \"-1\" is negative"),
        ("0 99999999999999999999999\n".into(), "is too large"),
        ("0 4194304\n".into(), "is too large"),
        ("0 1 nan\n".into(), "not a finite number"),
        ("0 1 1e999\n".into(), "is above"),
        ("0 1 5%\n".into(), "not a finite number"),
        ("0;1;1,250\n".into(), "decimals or thousands"),
        (
            "0;1;2,5\n1;2;1.200\n".into(),
            "the point on line 2 may mark thousands",
        ),
        ("0,1,#DIV/0!\n".into(), "not a finite number"),
        ("0->1\n1 2\n".into(), "line 1"),
        ("0:1:5\n1 2 3\n".into(), "line 1"),
        ("0\t\t5\n1\t2\t3\n".into(), "line 1 has an empty cell"),
        ("1\t2\t3\n\t2\t3\n".into(), "line 2 has an empty cell"),
        (
            "alice bob\nbob carol\n".into(),
            "line 1 and the rest are text",
        ),
        ("0,1,2,5\n".into(), "found 4 fields"),
        ("0,,2\n".into(), "the vertex \"\""),
        ("7\n".into(), "found 1 field"),
        ("0 \x1b[2J\n".into(), "\\u{1b}[2J"),
        ("# nothing\n".into(), "no edges"),
        ("0".repeat(2 << 20), "line 1 is longer"),
        (matrix("2 3 0\n"), "square"),
        (matrix("9999999999 9999999999 1\n"), "line 2"),
        (
            matrix("2 2 1\n0 1 1\n"),
            "line 3 (\"0 1 1\"): the index \"0\" is not from 1 to 2",
        ),
        (matrix("2 2 2\n1 1 1\n"), "ends after 1 of its 2"),
        (matrix("2 2 0\n1 1 1\n"), "only 0 entries"),
        (
            matrix("").replace("real", "complex"),
            "can't be \"complex\"",
        ),
    ] {
        let message = format!("{:#}", read(text.as_bytes()).unwrap_err());
        assert!(message.contains(expected), "{message}");
    }
    let (outline, _) = read(b"0,1,5\n1,2,\n").unwrap();
    assert!(outline.warning.unwrap().contains("line 2 has no weight"));
    for indexed in [
        ",a,b\n0,4,2\n",
        "id,node1,node2\n7,4,2\n",
        "\"from\" \"to\"\n\"1\" 4 2\n",
    ] {
        assert_eq!(read(indexed.as_bytes()).unwrap().1, [(4, 2, 1.0)]);
    }
    let (outline, _) = read(b"3 2\n0 1 5\n1 2 5\n").unwrap();
    assert!(
        outline
            .warning
            .unwrap()
            .contains("line 1 is read as an edge")
    );
}

#[test]
fn rmat_has_the_stated_shape() {
    let mut quarters = [0usize; 4];
    let outline = Rmat { scale: 12, seed: 1 }.generate(&mut |edge| {
        assert!((1.0..=255.0).contains(&edge.weight));
        quarters[(edge.from >> 11 << 1 | edge.to >> 11) as usize] += 1;
    });
    assert_eq!((outline.vertices, quarters.iter().sum()), (4096, 65536));
    assert_eq!(
        quarters.map(|count| (count as f64 / 655.36).round()),
        [57.0, 19.0, 19.0, 5.0]
    );
}

fn soup() -> impl Strategy<Value = Vec<u8>> {
    let start = "|%%MatrixMarket matrix (array|coordinate) (real|pattern) (general|symmetric)\n[0-3] [0-3]( [0-3])?\n";
    let text =
        "([0-3]|[0-3] |[0-3] [0-3]|\n|\n|[ \t,;|#%\"\r.e-]|to|from|weight|1e99|é|\u{feff}){0,20}";
    let noise = prop::collection::vec(any::<u8>(), 0..2);
    (start, text, noise)
        .prop_map(|(start, text, noise)| [start.as_bytes(), text.as_bytes(), &noise].concat())
}

proptest! {
    #![proptest_config(Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_bytes_give_an_error_or_a_valid_graph(bytes in soup()) {
        if let Ok((outline, edges)) = read(&bytes) {
            prop_assert!((1..=MOST_VERTICES).contains(&outline.vertices));
            for (from, to, weight) in edges {
                prop_assert!((from.max(to) as usize) < outline.vertices);
                prop_assert!(weight.is_finite() && weight.is_sign_positive());
            }
        }
    }
}
