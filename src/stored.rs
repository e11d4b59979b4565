//! Helps the types that blobs store. Fields are stored by name, and one that a blob lacks gets its default, so a type
//! may gain fields but must keep the names and the meaning of those it has.

/// For `#[serde(with)]`: a value as its text form. JSON's numbers have no infinities, and round twice into an `f32`.
pub mod as_text {
    use serde::{Deserialize, Deserializer, Serializer, de};
    use std::{fmt::Display, str::FromStr};

    pub fn serialize<S: Serializer>(value: &impl Display, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(value)
    }

    pub fn deserialize<'a, D: Deserializer<'a>, T: FromStr<Err: Display>>(deserializer: D) -> Result<T, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
