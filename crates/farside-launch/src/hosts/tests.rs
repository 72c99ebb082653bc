use super::*;
use proptest::prelude::*;

fn summary(hosts: &[Host]) -> String {
    let text = |host: &Host| {
        let user = host.user.as_ref().map(|user| format!("{user}@"));
        let most = host.max_slots.map(|most| format!("/{most}"));
        format!(
            "{}{}*{}{}",
            user.unwrap_or_default(),
            host.name,
            host.slots,
            most.unwrap_or_default()
        )
    };
    hosts.iter().map(text).collect::<Vec<_>>().join(" ")
}

#[test]
fn lists_take_slots_users_and_addresses() {
    let hosts = parse_list("a, b:4,me@c.example:2,10.0.0.1:3,fd00::1,[fd00::2]:8,").unwrap();
    assert_eq!(
        summary(&hosts),
        "a*1 b*4 me@c.example*2 10.0.0.1*3 fd00::1*1 fd00::2*8"
    );
}

#[test]
fn files_take_both_spellings_however_they_were_saved() {
    let text = "# nodes\n\na slots=2 max-slots=4 # big\n  b:3\tifhn=b-ib user=me\nc\nd Slots = 5\ne max_slots=6";
    for text in [
        text.into(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        text.replace('\n', "\r"),
    ] {
        assert_eq!(
            summary(&parse_file(&text).unwrap()),
            "a*2/4 me@b*3 c*1 d*5 e*6/6"
        );
    }
}

#[test]
fn a_bad_line_is_named() {
    for (line, problem) in [
        ("b 4", r#"expected a setting such as slots=4, not "4""#),
        (
            "b slots=",
            r#"expected a setting such as slots=4, not "slots""#,
        ),
        ("b slots=-1", r#"expected a number of slots, not "-1""#),
        ("b:x", r#"expected a number of slots, not "x""#),
        (
            "b port=2",
            r#""port" is not one of slots, max_slots and user"#,
        ),
        ("b slots=2 max_slots=1", "max_slots is less than slots"),
        ("-v", r#""-v" is not the name of a host or user"#),
        ("b,c", r#""b,c" is not the name of a host or user"#),
    ] {
        assert_eq!(
            parse_file(&format!("a\n{line}\n")),
            Err((2, problem.into()))
        );
    }
}

fn is_safe(host: &Host) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-:".contains(c);
    let mut words = host.user.iter().chain([&host.name]);
    words.all(|word| !word.is_empty() && !word.starts_with('-') && word.chars().all(is_plain))
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_gives_plain_names_or_an_error(
        text in r"(a|-|@|:|::1|\[|\]|,| |\n|\r|#|=|slots=|max_slots=|user=|[0-9]{1,11}|\PC){0,12}"
    ) {
        let hosts = parse_file(&text).into_iter().chain(parse_list(&text).ok());
        prop_assert!(hosts.flatten().all(|host| is_safe(&host)));
    }
}
