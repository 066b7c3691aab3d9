//! The derive macro of `arashi-sdk`. Use it through that crate.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Data, DeriveInput, Error, Ident, Lifetime, LitStr, Result, Type, ext::IdentExt, spanned::Spanned};

/// Makes a struct a tuple, with one field for each of the struct's, in order.
///
/// - `#[tuple(rename = "name")]` gives a field another name in the topology.
/// - `#[tuple(key)]` marks the fields of a bolt's input that its state is keyed by. With none, the
///   key is whatever the topology groups the bolt's inputs by.
#[proc_macro_derive(Tuple, attributes(tuple))]
pub fn derive_tuple(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input).and_then(|input| expand(&input)).unwrap_or_else(Error::into_compile_error).into()
}

struct Field<'a> {
    member: &'a Ident,
    ty: &'a Type,
    name: String,
    is_key: bool,
}

impl<'a> Field<'a> {
    fn parse(field: &'a syn::Field) -> Result<Self> {
        let member = field.ident.as_ref().ok_or_else(|| Error::new(field.span(), "a tuple's fields need names"))?;
        let mut parsed = Self { member, ty: &field.ty, name: member.unraw().to_string(), is_key: false };
        for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("tuple")) {
            attribute.parse_nested_meta(|option| {
                if option.path.is_ident("key") {
                    parsed.is_key = true;
                } else if option.path.is_ident("rename") {
                    parsed.name = option.value()?.parse::<LitStr>()?.value();
                } else {
                    return Err(option.error("expected `key` or `rename = \"name\"`"));
                }
                Ok(())
            })?;
        }
        Ok(parsed)
    }
}

fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &input.data else {
        return Err(Error::new(input.ident.span(), "only a struct can be a tuple; put an enum in a `Json<_>` field"));
    };
    let fields = data.fields.iter().map(Field::parse).collect::<Result<Vec<_>>>()?;

    let name = &input.ident;
    let (lifetime, this, shape) = match (input.generics.lifetimes().next(), input.generics.params.len()) {
        (None, 0) => (Lifetime::new("'a", Span::call_site()), quote!(#name), quote!(#name)),
        (Some(parameter), 1) => {
            let lifetime = &parameter.lifetime;
            (lifetime.clone(), quote!(#name<#lifetime>), quote!(#name<'static>))
        }
        _ => return Err(Error::new(input.generics.span(), "a tuple can have one lifetime, and no other parameters")),
    };

    let (sdk, private) = (quote!(::arashi_sdk), quote!(::arashi_sdk::__private));
    let schema = fields.iter().map(|Field { ty, name, .. }| quote_spanned!(ty.span()=> #private::field::<#ty>(#name)));
    let key = (0u32..).zip(&fields).filter(|(_, field)| field.is_key).map(|(index, _)| index);
    let reads = fields
        .iter()
        .enumerate()
        .map(|(index, Field { member, name, .. })| quote!(#member: #private::read_field(#name, column(#index), row)?));
    let writes = fields
        .iter()
        .enumerate()
        .map(|(index, Field { member, .. })| quote!(#sdk::FieldValue::write(&self.#member, &mut columns[#index])));

    Ok(quote! {
        #[automatically_derived]
        impl<#lifetime> #sdk::Tuple<#lifetime> for #this {
            type Shape = #shape;
            const FIELDS: &'static [#sdk::Field] = &[#(#schema),*];
            const KEY: &'static [u32] = &[#(#key),*];

            #[inline]
            fn read(column: impl Fn(usize) -> &#lifetime #private::Buffers, row: usize) -> #sdk::Result<Self> {
                ::core::result::Result::Ok(Self { #(#reads),* })
            }

            #[inline(always)]
            fn write(&self, columns: &mut [#private::ColumnBuilder]) -> usize {
                0 #(+ #writes)*
            }
        }
    })
}
