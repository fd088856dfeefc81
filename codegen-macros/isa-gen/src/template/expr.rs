//! Expressions. Operators, `as` and `if` are calls of whichever operation or helper claims them in the tables.

use proc_macro2::Span;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Lit, UnOp};

use super::body::{Body, Known, Val};
use super::library::parse_type;
use crate::model::camel;
use crate::source::{Error, suggest};
use crate::types::{self, Kind, Type, U32, UNIT};

impl Body<'_> {
    /// `expected` only guides literals; the caller checks the type.
    pub fn expr(&mut self, expr: &Expr, expected: Option<&Type>) -> Result<Val, Error> {
        let at = expr.span();
        match expr {
            Expr::Lit(literal) => self.literal(&literal.lit),
            Expr::Path(path) => self.name(&path.to_token_stream().to_string(), at),
            Expr::Paren(inner) => self.expr(&inner.expr, expected),
            Expr::Block(block) => self.block(&block.block.stmts, expected),
            Expr::Assign(assign) => self.assign(&assign.left, &assign.right),
            Expr::ForLoop(each) => self.unroll(each),
            Expr::If(choice) => self.choice(choice, expected),
            Expr::Field(field) => self.field(field),
            Expr::Unary(unary) => {
                let value = self.expr(&unary.expr, expected)?;
                match (unary.op, &value.ty, value.known) {
                    (UnOp::Neg(_), Type::Literal, Some(Known::Int(x))) => {
                        Ok(Val::literal(Known::Int(x.saturating_neg())))
                    }
                    (UnOp::Neg(_), Type::Literal, Some(Known::Float(x))) => Ok(Val::literal(Known::Float(-x))),
                    (UnOp::Not(_), Type::Literal, Some(Known::Int(x))) => Ok(Val::literal(Known::Int(!x))),
                    (op, ..) => self.call(&op.to_token_stream().to_string(), vec![value], None, at),
                }
            }
            Expr::Binary(binary) => self.binary(binary, expected),
            Expr::Cast(cast) => {
                let (value, ty) = (self.expr(&cast.expr, None)?, parse_type(self.text, &cast.ty)?);
                self.cast(value, &ty, cast.as_token.span)
            }
            Expr::Call(call) => {
                self.named_call(&call.func.to_token_stream().to_string(), call.args.iter().collect(), expected, at)
            }
            Expr::MethodCall(call) => {
                let name = call.method.to_string();
                match Type::parse(&name) {
                    Some(ty) if call.args.is_empty() => self.reinterpret(&call.receiver, ty),
                    _ => self.named_call(
                        &name,
                        [&*call.receiver].into_iter().chain(&call.args).collect(),
                        expected,
                        call.method.span(),
                    ),
                }
            }
            Expr::Index(indexed) => {
                let (words, index) = self.element(&indexed.expr, &indexed.index)?;
                Ok(Val::new(quote!(#words[#index]), U32))
            }
            Expr::Array(array) => {
                let words =
                    array.elems.iter().map(|word| Ok(self.typed(word, &U32)?.code)).collect::<Result<Vec<_>, _>>()?;
                Ok(Val::new(quote!([#(#words),*]), self.array_type(words.len() as i128, at)?))
            }
            Expr::Repeat(repeat) => {
                let (word, count) = (self.typed(&repeat.expr, &U32)?.code, self.count(&repeat.len)?);
                let (ty, count) = (self.array_type(count, repeat.len.span())?, count as usize);
                Ok(Val::new(quote!([#word; #count]), ty))
            }
            Expr::Tuple(tuple) => {
                let (mut codes, mut types) = (Vec::new(), Vec::new());
                for (index, element) in tuple.elems.iter().enumerate() {
                    let expected = if let Some(Type::Tuple(types)) = expected { types.get(index) } else { None };
                    let value = self.expr(element, expected)?;
                    let value = self.settle(value, expected, element.span())?;
                    codes.push(value.code);
                    types.push(value.ty);
                }
                Ok(Val::new(quote!((#(#codes,)*)), Type::Tuple(types)))
            }
            _ => Err(self.unsupported(at)),
        }
    }

    fn array_type(&self, count: i128, at: Span) -> Result<Type, Error> {
        Type::words(count).ok_or_else(|| self.error(at, format!("there is no `[u32; {count}]`"), types::HINT))
    }

    pub fn literal(&mut self, literal: &Lit) -> Result<Val, Error> {
        let (known, suffix) = match literal {
            Lit::Bool(value) => return Ok(Val::truth(value.value)),
            Lit::Int(value) => (value.base10_parse().map(Known::Int).ok(), value.suffix()),
            Lit::Float(value) => (value.base10_parse().map(Known::Float).ok(), value.suffix()),
            _ => (None, ""),
        };
        let value = Val::literal(known.ok_or_else(|| self.unsupported(literal.span()))?);
        let value = Val { written: Some(self.text.start(literal.span())), ..value };
        match Type::parse(suffix) {
            Some(ty) => self.coerce(value, &ty, literal.span()),
            None if suffix.is_empty() => Ok(value),
            None => Err(self.error(literal.span(), format!("unknown type `{suffix}`"), types::HINT)),
        }
    }

    /// `field.offset` is a field of the instruction, or 0 where its encoding has none. `has.dot` tests a feature.
    fn field(&mut self, field: &syn::ExprField) -> Result<Val, Error> {
        let (name, at) = (field.member.to_token_stream().to_string(), field.member.span());
        self.uses.machine = true;
        match field.base.to_token_stream().to_string().as_str() {
            "field" if self.model.encodings.iter().any(|encoding| encoding.variable(&name).is_some()) => {
                let variant = camel(&name);
                self.uses.fields.insert(name);
                Ok(self.bind(&quote!(cx.field(Field::#variant)), U32))
            }
            "field" => {
                let known =
                    self.model.encodings.iter().flat_map(|encoding| &encoding.variables).map(|variable| &variable.0);
                Err(self.error(at, format!("unknown field `{name}`"), suggest(&name, known, "see isa/encodings")))
            }
            "has" if self.model.targets.features.contains(&name) => {
                let variant = camel(&name);
                Ok(self.bind(&quote!(Value::truth(cx.has(Feature::#variant))), Type::Bool))
            }
            "has" => {
                let hint = suggest(&name, &self.model.targets.features, "see isa/targets.ron");
                Err(self.error(at, format!("unknown feature `{name}`"), hint))
            }
            _ => Err(self.unsupported(field.span())),
        }
    }

    fn binary(&mut self, binary: &syn::ExprBinary, expected: Option<&Type>) -> Result<Val, Error> {
        let name = binary.op.to_token_stream().to_string();
        let compares = ["==", "!=", "<", "<=", ">", ">="].contains(&name.as_str());
        if let Some(operator) = name.strip_suffix('=').filter(|_| !compares) {
            let hint = format!("write `x = x {operator} y`");
            return Err(self.error(binary.op.span(), format!("templates have no `{name}`"), hint));
        }
        let expected = expected.filter(|_| !compares);
        let left = self.expr(&binary.left, expected)?;
        let shifts = matches!(binary.op, BinOp::Shl(_) | BinOp::Shr(_));
        let like = if shifts {
            None
        } else if left.ty == Type::Literal {
            expected
        } else {
            Some(&left.ty)
        };
        let right = self.expr(&binary.right, like)?;
        if let (Type::Literal, Type::Literal, Some(Known::Int(a)), Some(Known::Int(b))) =
            (&left.ty, &right.ty, left.known, right.known)
        {
            let hint = "arithmetic on bare literals must neither divide by zero nor outgrow 128 bits";
            let undefined = || self.error(binary.op.span(), format!("`{a} {name} {b}` has no value"), hint);
            return fold(binary.op, a, b).ok_or_else(undefined);
        }
        let left = if shifts { self.settle(left, expected, binary.left.span())? } else { left };
        let name = match binary.op {
            BinOp::And(_) | BinOp::Or(_) => {
                self.coerce(left.clone(), &Type::Bool, binary.left.span())?;
                &name[..1]
            }
            _ => &name,
        };
        self.call(name, vec![left, right], None, binary.op.span())
    }

    fn cast(&mut self, value: Val, ty: &Type, at: Span) -> Result<Val, Error> {
        match &value.ty {
            Type::Literal => self.coerce(value, ty, at),
            from if from == ty || from.is_integer() && ty.is_integer() && from.bits() == ty.bits() => {
                Ok(Val::new(value.code, ty.clone()))
            }
            Type::Bool if ty.is_integer() => {
                let [one, zero] = [1, 0].map(|x| self.coerce(Val::literal(Known::Int(x)), ty, at));
                let (test, one, zero) = (value.code, one?.code, zero?.code);
                Ok(self.bind(&quote!(cx.select(#test, #one, #zero)), ty.clone()))
            }
            _ => Ok(Val { ty: ty.clone(), ..self.call("as", vec![value], Some(ty), at)? }),
        }
    }

    fn reinterpret(&mut self, expr: &Expr, ty: Type) -> Result<Val, Error> {
        let value = self.expr(expr, None)?;
        let value = self.settle(value, Some(&Type::Number(Kind::Unsigned, ty.bits())), expr.span())?;
        if !matches!((&value.ty, &ty), (Type::Number(_, from), Type::Number(_, to)) if from == to) {
            let message = format!("a `{}` does not have the bits of a `{ty}`", value.ty);
            return Err(self.error(expr.span(), message, "change the width with `as` first"));
        }
        Ok(Val::new(value.code, ty))
    }

    fn choice(&mut self, choice: &syn::ExprIf, expected: Option<&Type>) -> Result<Val, Error> {
        let test = self.typed(&choice.cond, &Type::Bool)?;
        let arm = |body: &mut Self, first: bool, expected: Option<&Type>| match &choice.else_branch {
            _ if first => body.block(&choice.then_branch.stmts, expected),
            Some((_, otherwise)) => body.expr(otherwise, expected),
            None => Ok(Val::unit()),
        };
        if let Some(Known::Int(truth)) = test.known {
            return arm(self, truth != 0, expected);
        }
        let (outer, effects) = (std::mem::take(&mut self.statements), std::mem::take(&mut self.uses.effects));
        self.depth += 1;
        let first = arm(self, true, expected)?;
        let first_statements = std::mem::take(&mut self.statements);
        let expected = if first.ty == Type::Literal { expected } else { Some(&first.ty) };
        let second = arm(self, false, expected)?;
        self.depth -= 1;
        let second = self.settle(second, expected, choice.span())?;
        let second_statements = std::mem::replace(&mut self.statements, first_statements);
        if choice.else_branch.is_none() && first.ty != UNIT {
            return Err(self.error(choice.span(), "this `if` gives a value only if it holds", "add an `else`"));
        }
        let first = self.coerce(first, &second.ty, choice.then_branch.span())?;
        let first_statements = std::mem::replace(&mut self.statements, outer);
        if !first.ty.is_selectable() {
            let hint = "it gives numbers, bools, pointers, arrays, and tuples of two to four of those";
            return Err(self.error(choice.span(), format!("an `if` cannot give a `{}`", first.ty), hint));
        }

        let (test, guarded) = (test.code, self.uses.effects);
        self.uses.effects |= effects;
        let [first_arm, second_arm] = [(true, first_statements, first.code), (false, second_statements, second.code)]
            .map(|(truth, statements, value)| {
                let (enter, leave) = (quote!(let outer = cx.assume(#test, #truth);), quote!(cx.resume(outer);));
                let (enter, leave) = (guarded.then_some(enter), guarded.then_some(leave));
                quote!(if #test.may_be(#truth) { #enter #(#statements)* #leave Some(#value) } else { None })
            });
        let (first, second_value) = (self.bind(&first_arm, UNIT).code, self.bind(&second_arm, UNIT).code);
        Ok(self.bind(&quote!(choose(cx, #test, #first, #second_value)), second.ty))
    }
}

/// Arithmetic on bare literals, which has no width.
fn fold(op: BinOp, a: i128, b: i128) -> Option<Val> {
    let truth = |value| Some(Val::truth(value));
    let value = match op {
        BinOp::Add(_) => a.checked_add(b)?,
        BinOp::Sub(_) => a.checked_sub(b)?,
        BinOp::Mul(_) => a.checked_mul(b)?,
        BinOp::Div(_) => a.checked_div(b)?,
        BinOp::Rem(_) => a.checked_rem(b)?,
        BinOp::BitAnd(_) => a & b,
        BinOp::BitOr(_) => a | b,
        BinOp::BitXor(_) => a ^ b,
        BinOp::Shl(_) => a.checked_shl(b.try_into().ok()?)?,
        BinOp::Shr(_) => a.checked_shr(b.try_into().ok()?)?,
        BinOp::Eq(_) => return truth(a == b),
        BinOp::Ne(_) => return truth(a != b),
        BinOp::Lt(_) => return truth(a < b),
        BinOp::Le(_) => return truth(a <= b),
        BinOp::Gt(_) => return truth(a > b),
        BinOp::Ge(_) => return truth(a >= b),
        _ => return None,
    };
    Some(Val::literal(Known::Int(value)))
}
