//! Writes flatbuffer tables, with Google's builder rather than our reader's crate.

use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset, field_index_to_field_offset};

#[derive(Clone)]
pub(in crate::format) enum Field {
    Byte(u8),
    Int(i32),
    Long(u64),
    Float(f32),
    Text(String),
    Bytes(Vec<u8>),
    Ints(Vec<i32>),
    Longs(Vec<i64>),
    Floats(Vec<f32>),
    Table(Table),
    Tables(Vec<Table>),
}

/// Fields by their slots in the schema.
#[derive(Clone, Default)]
pub(in crate::format) struct Table(Vec<(u16, Field)>);

impl Table {
    /// Sets a field, or replaces it.
    pub fn with(mut self, slot: u16, field: Field) -> Self {
        self.0.retain(|entry| entry.0 != slot);
        self.0.push((slot, field));
        self
    }

    /// An operator with this entry of the `builtin_options` union.
    #[cfg(test)]
    pub fn with_options(self, tag: u8, options: Self) -> Self {
        self.with(3, Field::Byte(tag)).with(4, Field::Table(options))
    }

    /// The bytes of a file whose root this is.
    pub fn finish(&self, identifier: &str) -> Vec<u8> {
        let mut builder = FlatBufferBuilder::new();
        let root = self.write(&mut builder);
        builder.finish(root, Some(identifier));
        builder.finished_data().to_vec()
    }

    fn write(&self, builder: &mut FlatBufferBuilder) -> WIPOffset<UnionWIPOffset> {
        let children: Vec<_> = self.0.iter().map(|(_, field)| field.write_child(builder)).collect();
        let start = builder.start_table();
        for ((slot, field), child) in self.0.iter().zip(children) {
            let slot = field_index_to_field_offset(*slot);
            match *field {
                Field::Byte(value) => builder.push_slot_always(slot, value),
                Field::Int(value) => builder.push_slot_always(slot, value),
                Field::Long(value) => builder.push_slot_always(slot, value),
                Field::Float(value) => builder.push_slot_always(slot, value),
                _ => builder.push_slot_always(slot, child.unwrap()),
            }
        }
        builder.end_table(start).as_union_value()
    }
}

impl Field {
    /// Writes what a field points to, unless it is a scalar.
    fn write_child(&self, builder: &mut FlatBufferBuilder) -> Option<WIPOffset<UnionWIPOffset>> {
        Some(match self {
            Self::Byte(_) | Self::Int(_) | Self::Long(_) | Self::Float(_) => return None,
            Self::Text(text) => builder.create_string(text).as_union_value(),
            Self::Bytes(values) => builder.create_vector(values).as_union_value(),
            Self::Ints(values) => builder.create_vector(values).as_union_value(),
            Self::Longs(values) => builder.create_vector(values).as_union_value(),
            Self::Floats(values) => builder.create_vector(values).as_union_value(),
            Self::Table(table) => table.write(builder),
            Self::Tables(tables) => {
                let tables: Vec<_> = tables.iter().map(|table| table.write(builder)).collect();
                builder.create_vector(&tables).as_union_value()
            }
        })
    }
}

/// A table whose slots from 0 on hold these fields.
pub(in crate::format) fn table(fields: impl IntoIterator<Item = Field>) -> Table {
    Table((0..).zip(fields).collect())
}
